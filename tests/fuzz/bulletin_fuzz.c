/* Each line as every message of the watchers, and then all that the hub makes of its table. */
#include "spank/step/watch_orders.h"
#include "spank/watch/hub/journal.h"
#include "tests/fuzz/ddp_fuzz.h"

#define TOKEN "0123456789abcdef0123456789abcdef"

enum { TASKS = 3 };

static void judge(struct table *table, uint32_t threshold)
{
    struct finding finding = table_judge(table, threshold);
    char *json = journal_json(&(struct journal){"1.0", NULL}, table, finding);
    assert(json);
    free(json);
    free(journal_text(table, finding));
    const struct rank_row *first = outcome_first_failure(table->rows, table->row_count);
    if (first)
        outcome_judge(&(struct outcome){0}, (struct rank_row[]){*first}, table->rows,
                      table->row_count);
}

static void fuzz_lines(int count, char **lines)
{
    struct table table = {0};
    for (uint32_t i = 0; i < TASKS; i++)
        table_admit(&table, &(struct greeting){.task = i, .tasks = TASKS, .node = "n1"}, NULL);
    for (int i = 0; i < count; i++) {
        struct bulletin bulletin;
        greeting_read(lines[i], TOKEN, &(struct greeting){0});
        outcome_read(lines[i], TOKEN, &(struct outcome){0});
        watch_orders_read(lines[i], &(struct watch_orders){0});
        if (bulletin_read(lines[i], &bulletin))
            table_take(&table, &table.tasks[i % TASKS], &bulletin);
    }
    judge(&table, 1000);
    EACH_TASK (&table, task)
        free(task->slots);
    free(table.tasks);
    free(table.rows);
}
