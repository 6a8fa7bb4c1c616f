#include "spank/watch/hub/ending.h"

#include "spank/watch/hub/losses.h"
#include "spank/watch/hub/notary.h"
#include "spank/watch/hub/referee.h"
#include "spank/watch/pace.h"

#include <signal.h>

enum {
    /* A cancel reaches a program before its watcher, and a victim can be heard of before its cause.
     */
    SETTLE = SECOND / 4,
    /* SIGKILL leaves no word, so a cancel shows only as all watchers vanishing. */
    SETTLE_VANISHED = 2 * SECOND,
    /* After a signal such as SIGUSR1, a failure is taken for the program's answer to it. */
    SIGNAL_MEMORY = 600 * SECOND,
    FAILURES_SHOWN = 8,
};

static bool was_signalled(const struct ending *ending)
{
    return ending->is_cancelled || pace_since(ending->signalled_at) < SIGNAL_MEMORY;
}

static uint32_t count_in_state(const struct table *table, enum task_state state)
{
    uint32_t count = 0;
    EACH_TASK (table, task)
        count += task->state == state;
    return count;
}

static void cancel(struct ending *ending)
{
    if (!ending->is_cancelled && !ending->outcome.cause)
        stall_tell_last_words(ending->stall);
    ending->is_cancelled = true;
}

void ending_take_signal(struct ending *ending, struct task *task, int signal)
{
    ending->signalled_at = pace_now();
    if (task)
        task->was_signalled = true;
    if (signal == SIGTERM || signal == SIGKILL)
        cancel(ending);
}

void ending_catch_up(const struct ending *ending, const struct task *task)
{
    if (ending->ends_step)
        table_tell(task, BULLETIN_END, ending->outcome.exit_code);
}

static void conclude(struct ending *ending, const struct outcome *outcome, bool ends_step)
{
    uint32_t exit_code = ending->outcome.exit_code ? ending->outcome.exit_code : outcome->exit_code;
    if (!ending->outcome.cause ||
        (outcome->cause == CAUSE_LOST_NODE && ending->outcome.cause != CAUSE_LOST_NODE)) {
        ending->outcome = *outcome;
        ending->concluded_at = pace_now();
    }
    ending->outcome.exit_code = exit_code;
    journal_outcome(ending->stall->journal, outcome);
    notary_outcome(ending->stall->table, outcome);
    if (!ends_step || ending->ends_step)
        return;
    ending->ends_step = true;
    EACH_TASK (ending->stall->table, task)
        ending_catch_up(ending, task);
}

void ending_impose(struct ending *ending, const struct outcome *outcome)
{
    conclude(ending, outcome, true);
}

static bool name_lost_nodes(struct ending *ending, uint32_t silence)
{
    struct outcome outcome;
    if (!losses_find(ending->stall->table, silence, &outcome))
        return false;
    conclude(ending, &outcome, ending->orders->terms.fences && !ending->is_cancelled);
    return true;
}

/* srun returns the highest status, so a task that only followed takes that of the first. */
static void release(struct ending *ending, const struct task *first)
{
    bool all_follow =
        ending->ends_step || (first && ending->orders->on_failure == ON_FAILURE_LEAVE);
    EACH_TASK (ending->stall->table, task) {
        if (task->state != TASK_HELD && task->state != TASK_VANISHED)
            continue;
        bool follows = task != first && (all_follow || task->was_signalled) &&
                       ending->orders->on_failure != ON_FAILURE_GO_ON;
        table_tell(task, BULLETIN_RELEASE,
                   follows || ending->outcome.exit_code == EXIT_HUNG ? ending->outcome.exit_code
                                                                     : 0);
        task->state = TASK_ENDED;
    }
    ending->noticed_at = ending->look = 0;
}

static bool has_just_failed(const struct task *task)
{
    return task->state == TASK_HELD || task->state == TASK_VANISHED;
}

/* The task of the rank that failed first or, if that is a launcher which still runs, the earliest.
 */
static const struct task *first_task(const struct table *table, const struct rank_row *culprit)
{
    const struct task *first = NULL;
    EACH_TASK (table, task) {
        if (has_just_failed(task) && culprit && task->node == culprit->node)
            return task;
        if (has_just_failed(task) && (!first || task->end.taken_at < first->end.taken_at))
            first = task;
    }
    return first;
}

/* Returns false while it needs a look at the ranks first. */
static bool explain_failure(struct ending *ending, const struct task **first)
{
    struct table *table = ending->stall->table;
    table_list_ranks(table, ending->failures ? first_task(table, NULL) : NULL);
    const struct rank_row *row = outcome_first_failure(table->rows, table->row_count);
    *first = first_task(table, row);
    if (!row || !*first || ending->failures >= FAILURES_SHOWN)
        return true;
    struct rank_row culprit = *row;
    culprit.sample.waits &= !ending->failures;
    if (outcome_gave_up(&culprit.sample) && !ending->look)
        ending->look = table_look(table, BULLETIN_LOOK);
    if (ending->look && !table_has_looked(table, ending->look))
        return false;
    struct outcome outcome;
    struct finding finding = outcome_judge(&outcome, &culprit, table->rows, table->row_count);
    if (finding.hang != HANG_NONE)
        journal_picture(ending->stall->journal, table, finding);
    if ((*first)->state == TASK_VANISHED && (*first)->node == culprit.node)
        text_append(outcome.text, sizeof outcome.text, ", together with its watcher");
    outcome.exit_code = outcome_exit_code((*first)->end.sample.status);
    ending->failures++;
    bool is_ours_to_end = ending->orders->on_failure == ON_FAILURE_END;
    bool goes_on = is_ours_to_end && referee_lets_go_on(table);
    if (goes_on)
        text_append(outcome.text, sizeof outcome.text, "; the other launchers go on");
    conclude(ending, &outcome, is_ours_to_end && !goes_on);
    return true;
}

static bool all_in_reach_are_gone(const struct table *table)
{
    EACH_TASK (table, task)
        if ((task->state == TASK_RUNNING || task->state == TASK_HELD) &&
            !table_silence(table, task))
            return false;
    return true;
}

/* Returns false while it is too early to tell. */
static bool judge_failures(struct ending *ending, const struct task **first)
{
    struct table *table = ending->stall->table;
    bool some_vanished = count_in_state(table, TASK_VANISHED);
    if (ending->ends_step)
        return true;
    /* Before a silent node gets the blame, which would restart a cancelled step. */
    if (some_vanished && all_in_reach_are_gone(table))
        cancel(ending);
    else if (some_vanished && !was_signalled(ending) &&
             pace_since(ending->noticed_at) < SETTLE_VANISHED)
        return false;
    if (name_lost_nodes(ending, 1) ||
        (ending->outcome.cause == CAUSE_LOST_NODE && !ending->failures)) {
        ending->failures++;
        ending->ends_step |= ending->orders->on_failure == ON_FAILURE_END &&
                             !was_signalled(ending) && !referee_lets_go_on(table);
        EACH_TASK (table, task)
            ending_catch_up(ending, task);
        return true;
    }
    if (was_signalled(ending))
        return true;
    return pace_since(ending->noticed_at) >= SETTLE && explain_failure(ending, first);
}

bool ending_advance(struct ending *ending)
{
    struct table *table = ending->stall->table;
    const struct task *first = NULL;
    name_lost_nodes(ending, LOST_AFTER * SECOND);
    if (!ending->ends_step)
        losses_tell_returns(table, ending->stall->journal, &ending->outcome);
    if (!count_in_state(table, TASK_HELD) && !count_in_state(table, TASK_VANISHED))
        return false;
    if (!ending->noticed_at)
        ending->noticed_at = pace_now();
    if (!judge_failures(ending, &first))
        return true;
    release(ending, first);
    return false;
}

bool ending_has_begun(const struct ending *ending)
{
    bool is_saving = ending->is_cancelled &&
                     (!ending->signalled_at || pace_since(ending->signalled_at) < SIGNAL_MEMORY);
    return ending->ends_step || is_saving || ending->noticed_at;
}

/* Whatever came first, nobody wants another attempt after a cancel. After another signal, one rank
 * may have left on request while the others hang. */
static bool is_called_off(const struct ending *ending)
{
    const struct outcome *outcome = &ending->outcome;
    return ending->is_cancelled ||
           (outcome->cause != CAUSE_LOST_NODE && ending->signalled_at &&
            pace_since(ending->signalled_at) < (uint64_t)SIGNAL_MEMORY + outcome->age);
}

void ending_finish(struct ending *ending, bool srun_is_done)
{
    struct table *table = ending->stall->table;
    struct outcome *outcome = &ending->outcome, lost;
    ending_advance(ending);
    name_lost_nodes(ending, 1);
    if (srun_is_done && !ending->ends_step && losses_find_abandoned(table, &lost))
        conclude(ending, &lost, false);
    outcome->age += outcome->cause ? pace_since(ending->concluded_at) : 0;
    bool all_succeeded = true;
    EACH_TASK (table, task) {
        all_succeeded &= task->state != TASK_RUNNING && !task->end.sample.status;
        uint32_t silence = table_silence(table, task), rest = LOST_AFTER * SECOND - silence;
        if (task->channel && !task->is_orphan && silence < LOST_AFTER * SECOND)
            outcome->unsafe_for = rest > outcome->unsafe_for ? rest : outcome->unsafe_for;
    }
    if (all_succeeded && !outcome->cause)
        stall_finish(ending->stall);
    else if (!outcome->cause)
        cancel(ending);
    if (outcome->cause ? ending->orders->terms.fences && is_called_off(ending)
                       : was_signalled(ending))
        outcome->cause = CAUSE_SIGNAL;
}
