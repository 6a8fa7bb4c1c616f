#include "spank/step/explain.h"

#include "spank/base/ports.h"
#include "spank/step/traits.h"
#include "spank/step/variables.h"

#include <limits.h>
#include <string.h>

enum { ROWS_MOST = 8, COLUMNS = 8, CELL_SIZE = 2 * NODE_NAME_SIZE + 2, PAGE_WIDTH = 100 };
enum { VALUE_SHOWN = 56 };

struct row {
    char cells[COLUMNS][CELL_SIZE];
};

static void span(char *cell, const char *first, const char *last)
{
    text_append(cell, CELL_SIZE, strcmp(first, last) == 0 ? "%s" : "%s..%s", first, last);
}

static void range(char *cell, uint32_t low, uint32_t high)
{
    text_append(cell, CELL_SIZE, low == high ? "%u" : "%u-%u", low, high);
}

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static bool alike(const struct report *a, const struct report *b)
{
    return a->tasks == b->tasks && a->gpus == b->gpus && a->visible_gpus == b->visible_gpus &&
           strcmp(a->endpoint.interface, b->endpoint.interface) == 0 &&
           strcmp(a->release, b->release) == 0;
}

/* One row for the nodes from `begin` to before `end`. */
static void fill_row(struct row *row, const struct report *const *nodes, uint32_t begin,
                     uint32_t end)
{
    const struct report *first = nodes[begin], *last = nodes[end - 1];
    uint32_t tasks = 0, highest = 0, fewest = UINT32_MAX, most = 0;
    bool same_gpus = true, same_interface = true, same_release = true;
    for (uint32_t i = begin; i < end; i++) {
        tasks += nodes[i]->tasks;
        highest = larger(highest, nodes[i]->last_rank);
        fewest = smaller(fewest, nodes[i]->tasks);
        most = larger(most, nodes[i]->tasks);
        same_gpus &= nodes[i]->gpus == first->gpus;
        same_interface &= strcmp(nodes[i]->endpoint.interface, first->endpoint.interface) == 0;
        same_release &= strcmp(nodes[i]->release, first->release) == 0;
    }
    range(row->cells[0], begin, end - 1);
    span(row->cells[1], first->node, last->node);
    if (first == last)
        text_copy(row->cells[2], CELL_SIZE, first->ranks);
    else if (tasks == highest - first->first_rank + 1)
        range(row->cells[2], first->first_rank, highest);
    else
        text_append(row->cells[2], CELL_SIZE, "%u of %u-%u", tasks, first->first_rank, highest);
    range(row->cells[3], fewest, most);
    if (same_gpus && first->visible_gpus) {
        range(row->cells[4], 0, smaller(first->visible_gpus, most) - 1);
        text_append(row->cells[4], CELL_SIZE, " of %u", first->gpus);
    } else {
        text_copy(row->cells[4], CELL_SIZE, same_gpus ? "-" : "varies");
    }
    span(row->cells[5], first->endpoint.address, last->endpoint.address);
    text_copy(row->cells[6], CELL_SIZE, same_interface ? first->endpoint.interface : "varies");
    text_copy(row->cells[7], CELL_SIZE, same_release ? first->release : "varies");
}

/* A small step gets a row per node. Otherwise like nodes share one, and the last takes the rest. */
static uint32_t end_of_row(const struct report *const *nodes, uint32_t count, uint32_t begin,
                           size_t row)
{
    uint32_t end = begin + 1;
    while (count > ROWS_MOST && end < count &&
           (row == ROWS_MOST || alike(nodes[begin], nodes[end])))
        end++;
    return end;
}

static void print_table(FILE *log, const struct report *const *nodes, uint32_t count)
{
    struct row rows[1 + ROWS_MOST] = {
        {{"NODE_RANK", "NODE", "RANKS", "PER NODE", "DEVICES", "ADDRESS", "INTERFACE", "VERSION"}}};
    size_t used = 1;
    for (uint32_t begin = 0, end; begin < count; begin = end, used++) {
        end = end_of_row(nodes, count, begin, used);
        fill_row(&rows[used], nodes, begin, end);
    }
    uint32_t widths[COLUMNS] = {0};
    for (size_t row = 0; row < used; row++)
        for (size_t column = 0; column < COLUMNS - 1; column++)
            widths[column] = larger(widths[column], (uint32_t)strlen(rows[row].cells[column]));
    for (size_t row = 0; row < used; row++) {
        for (size_t column = 0; column < COLUMNS; column++)
            fprintf(log, "  %-*s", (int)widths[column], rows[row].cells[column]);
        fputc('\n', log);
    }
}

static void name_origin(char *text, size_t size, enum origin origin, const struct report *master)
{
    static const char *const names[ORIGIN_COUNT] = {
        [ORIGIN_LAYOUT] = "Slurm's layout",          [ORIGIN_ADDRESS] = "the route to srun",
        [ORIGIN_RANDOM] = "made for this step",      [ORIGIN_GPUS] = "the GPUs granted",
        [ORIGIN_TORCHRUN] = "one task per node",     [ORIGIN_HOSTNAME] = "the host name's address",
        [ORIGIN_PYTHON] = "for Python's last words", [ORIGIN_PROFILE] = "profiles",
        [ORIGIN_USER] = "left to your settings",
    };
    bool named = origin == ORIGIN_NET || (origin == ORIGIN_ADDRESS && *master->net);
    if (named)
        text_copy(text, size, master->net_from_site ? "the site's net=" : "--ddp-net");
    else if (origin == ORIGIN_PORT && master->port_high - master->port_low + 1 == PORT_BLOCK)
        snprintf(text, size, "as asked: %u-%u", master->port_low, master->port_high);
    else if (origin == ORIGIN_PORT)
        snprintf(text, size, "free in %u-%u", master->port_low, master->port_high);
    else
        text_copy(text, size, names[origin]);
}

static void print_origin(FILE *log, const char *origin_name, enum origin origin,
                         const struct values *values)
{
    int column = 0;
    for (const struct value *value = values->at; value < values->at + values->count; value++) {
        if (value->origin != origin)
            continue;
        char word[LINE_SIZE] = "";
        text_append(word, sizeof word, "%s", value->name);
        const char *text = strcmp(value->name, "COLL_SECRET") == 0 ? "(hidden)" : value->text;
        if (origin != ORIGIN_USER)
            text_append(word, sizeof word, "=%.*s%s", VALUE_SHOWN, text,
                        strlen(text) > VALUE_SHOWN ? "..." : "");
        if (!column || column + 1 + (int)strlen(word) > PAGE_WIDTH)
            column = fprintf(log, "%s  %-25s", column ? "\n" : "", column ? "" : origin_name);
        column += fprintf(log, " %s", word);
    }
    if (column)
        fputc('\n', log);
}

static void print_all(FILE *log, const struct report *const *nodes, const struct answer *answer,
                      const char *implied)
{
    struct values values;
    variables_compute(nodes[0], answer, &values);
    fprintf(log, "ddp: %u rank%s on %u node%s\n", nodes[0]->world_size,
            nodes[0]->world_size == 1 ? "" : "s", answer->nodes, answer->nodes == 1 ? "" : "s");
    print_table(log, nodes, answer->nodes);
    fputs(nodes[0]->traits & TRAIT_SHELL
              ? "ddp: an interactive shell is no rank, and gets no variables\n"
          : nodes[0]->traits & TRAIT_PART ? "ddp: the step keeps your own variables\n"
                                          : "ddp: rank 0's variables, by origin\n",
          log);
    for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++) {
        char name[32];
        name_origin(name, sizeof name, origin, nodes[0]);
        print_origin(log, name, origin, &values);
    }
    if (nodes[0]->profiles & PROFILE_APPTAINER)
        fprintf(log, "  %-25s an APPTAINERENV_ copy of each value above\n", "profile apptainer");
    if (implied && *implied)
        fprintf(log, "ddp: implied, unless a flag of yours says otherwise:%s\n", implied);
}

void explain(FILE *log, const struct report *const *nodes, const struct answer *answer,
             const char *implied)
{
    /* In one write, or under ddp-run the other tasks' output could land inside the table. */
    char text[4 * PIPE_BUF] = "";
    FILE *page = fmemopen(text, sizeof text - 1, "w");
    print_all(page ? page : log, nodes, answer, implied);
    if (page)
        fclose(page);
    fputs(text, log);
}
