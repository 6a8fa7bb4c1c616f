#include "spank/watch/hub/referee.h"

#include "spank/step/notices.h"
#include "spank/step/ruling.h"

#include <stdlib.h>

/* The caller frees them. */
static struct launch_row *list_rows(const struct table *table, bool only_alive, size_t *count)
{
    static const struct doings nothing;
    struct launch_row *rows = calloc(table->count + 1, sizeof *rows);
    *count = 0;
    EACH_TASK (table, task) {
        /* One that has succeeded holds no port, and may have made way for the next. */
        bool is_done = task->state == TASK_ENDED && !task->end.sample.status;
        if (rows && (!only_alive || (task->state == TASK_RUNNING && !task->is_lost)))
            rows[(*count)++] = (struct launch_row){is_done ? &nothing : &task->doings, task->node,
                                                   1, (uint32_t)(task - table->tasks)};
    }
    return rows;
}

static void give_notices(struct referee *referee, const struct table *table,
                         struct journal *journal)
{
    for (uint32_t i = 0; notices[i].text; i++) {
        uint32_t showing = 0;
        EACH_TASK (table, task)
            showing += task->signs >> i & 1;
        if (showing < notices[i].tasks || referee->notices >> i & 1)
            continue;
        referee->notices |= 1U << i;
        journal_line(journal, "notice", "notice: %s", notices[i].text);
    }
}

bool referee_advance(struct referee *referee, struct table *table, struct journal *journal,
                     struct outcome *outcome)
{
    if (!table->doings_changed)
        return false;
    table->doings_changed = false;
    give_notices(referee, table, journal);
    size_t count;
    struct problem problem;
    struct launch_row *rows = list_rows(table, false, &count);
    enum ruling ruling = ruling_give(rows, count, &problem);
    free(rows);
    if (!ruling || referee->rulings >> ruling & 1)
        return false;
    referee->rulings |= 1U << ruling;
    if (ruling != RULING_REFUSED) {
        journal_line(journal, "notice", "warning: %s", problem.text);
        return false;
    }
    *outcome = (struct outcome){.cause = CAUSE_USAGE, .exit_code = EXIT_FAILURE};
    text_append(outcome->text, sizeof outcome->text, "error: %s", problem.text);
    return true;
}

bool referee_lets_go_on(const struct table *table)
{
    size_t count;
    struct launch_row *rows = list_rows(table, true, &count);
    bool survives = ruling_survives(rows, count, table->count);
    free(rows);
    return survives;
}
