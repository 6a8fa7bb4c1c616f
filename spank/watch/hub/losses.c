#include "spank/watch/hub/losses.h"

#include "spank/base/clock.h"

#include <string.h>

enum { NAMES_SHOWN = 8 };

struct names {
    char text[512];
    const char *shown[NAMES_SHOWN];
    uint32_t count; /* exact up to NAMES_SHOWN */
};

static void add_name(struct names *names, const char *node)
{
    for (uint32_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
        if (strcmp(names->shown[i], node) == 0)
            return;
    if (names->count < NAMES_SHOWN) {
        text_append(names->text, sizeof names->text, "%s%s", names->count ? ", " : "", node);
        names->shown[names->count] = node;
    } else if (names->count == NAMES_SHOWN) {
        text_append(names->text, sizeof names->text, " and more");
    }
    names->count++;
}

/* The other tasks of these nodes are lost with them, though their own evidence may come later. */
static bool declare_lost(struct table *table, const struct names *names, struct outcome *outcome)
{
    if (!names->count)
        return false;
    *outcome = (struct outcome){.cause = CAUSE_LOST_NODE, .exit_code = EXIT_LOST};
    text_copy(outcome->node, sizeof outcome->node, names->shown[0]);
    EACH_TASK (table, task) {
        for (uint32_t i = 0; i < names->count && i < NAMES_SHOWN; i++) {
            if (!task->is_lost && strcmp(task->node, names->shown[i]) == 0) {
                task->is_lost = true;
                task->lost_at = table->pinged_at;
            }
        }
    }
    return true;
}

bool losses_find(struct table *table, uint32_t silence, struct outcome *outcome)
{
    struct names silent = {0}, orphaned = {0};
    uint32_t longest = 0;
    EACH_TASK (table, task) {
        uint32_t own = task->is_lost ? 0 : table_silence(table, task);
        if (own >= silence)
            add_name(&silent, task->node);
        else if (task->is_orphan && !task->is_lost)
            add_name(&orphaned, task->node);
        longest = own > longest ? own : longest;
    }
    if (declare_lost(table, &silent, outcome))
        text_append(outcome->text, sizeof outcome->text,
                    "%s %s silent: no answer for %u s. Suspect the node or its network",
                    silent.text, silent.count > 1 ? "are" : "is", longest / SECOND);
    else if (declare_lost(table, &orphaned, outcome))
        text_append(outcome->text, sizeof outcome->text,
                    "slurmstepd has died on %s, so Slurm will not hear of the tasks there again",
                    orphaned.text);
    outcome->age = silent.count ? longest : 0;
    return silent.count || orphaned.count;
}

bool losses_find_abandoned(struct table *table, struct outcome *outcome)
{
    struct names abandoned = {0};
    bool some_ended = false;
    EACH_TASK (table, task) {
        if (task->state == TASK_RUNNING && !task->is_lost && !task->was_signalled)
            add_name(&abandoned, task->node);
        some_ended |= task->end.sample.activity == ACTIVITY_EXITED;
    }
    if (!some_ended || !declare_lost(table, &abandoned, outcome))
        return false;
    text_append(
        outcome->text, sizeof outcome->text,
        "Slurm has lost %s: it ended the step while the tasks there still ran. Suspect slurmd",
        abandoned.text);
    return true;
}

void losses_tell_returns(struct table *table, struct journal *journal, struct outcome *outcome)
{
    struct names back = {0};
    bool some_are_lost = false;
    EACH_TASK (table, task) {
        /* Only an answer to a later ping: that of a neighbour may have been on its way. */
        if (task->is_lost && !task->is_orphan && task->channel && !task->pinged_at &&
            table->pinged_at > task->lost_at) {
            task->is_lost = false;
            add_name(&back, task->node);
        }
        some_are_lost |= task->is_lost;
    }
    if (back.count)
        journal_line(journal, "node_back", "%s answer%s again", back.text,
                     back.count > 1 ? "" : "s");
    if (back.count && !some_are_lost && outcome->cause == CAUSE_LOST_NODE)
        *outcome = (struct outcome){0};
}
