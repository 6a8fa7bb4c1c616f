#include "spank/watch/hub/notary.h"

#include "spank/base/clock.h"
#include "spank/watch/events.h"

#include <string.h>

/* slurmstepd logs few faults for a step, and the one that ends it must be among them. */
enum { STALLS_MOST = 4 };

/* Rather not on the node that is blamed, whose tasks may never end and whose log may be lost. */
static const struct task *choose_courier(const struct table *table, const char *blamed)
{
    const struct task *courier = NULL;
    EACH_TASK (table, task) {
        if (!task->channel || (task->state != TASK_RUNNING && task->state != TASK_HELD))
            continue;
        if (!task->is_lost && !task->is_orphan && !table_silence(table, task) &&
            strcmp(task->node, blamed) != 0)
            return task;
        courier = courier ? courier : task;
    }
    return courier;
}

static void send_fault(const struct table *table, const char *cause, const struct outcome *outcome)
{
    struct bulletin bulletin = {.kind = BULLETIN_FAULT};
    struct fault *fault = &bulletin.fault;
    fault->has_rank = *outcome->node && outcome->cause != CAUSE_LOST_NODE;
    fault->is_widespread = outcome->is_widespread;
    fault->rank = outcome->rank;
    text_copy(fault->cause, sizeof fault->cause, cause);
    text_copy(fault->node, sizeof fault->node, outcome->node);
    text_copy(fault->text, sizeof fault->text, outcome->text);
    const struct task *courier = choose_courier(table, outcome->node);
    if (courier)
        channel_send_bulletin(courier->channel, &bulletin);
}

void notary_outcome(const struct table *table, const struct outcome *outcome)
{
    send_fault(table, events_cause_name(outcome->cause), outcome);
}

void notary_stall(const struct table *table, struct finding finding)
{
    static uint32_t stalls;
    struct outcome outcome = {.cause = CAUSE_HANG};
    if (finding.hang == HANG_SLOW || finding.hang == HANG_UNSURE || stalls++ >= STALLS_MOST)
        return;
    outcome_blame_suspect(&outcome, table->rows, table->row_count);
    text_append(outcome.text, sizeof outcome.text, "a wait of %u s%s%s", finding.waited / SECOND,
                *outcome.place ? " for " : "", outcome.place);
    send_fault(table, "stall", &outcome);
}
