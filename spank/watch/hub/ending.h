/* Judges how tasks end: a failure of their own, a signal from outside or a lost node. Says so, and
 * ends the other tasks where that is ours to do. */
#ifndef DDP_ENDING_H
#define DDP_ENDING_H

#include "spank/watch/hub/stall.h"

/* Starts as zeros, but for the first two. */
struct ending {
    const struct watch_orders *orders;
    struct stall *stall;    /* with the table and the journal */
    struct outcome outcome; /* the first, except that a lost node outweighs the others */
    int64_t signalled_at, noticed_at, concluded_at;
    bool is_cancelled, ends_step;
    uint32_t look, failures;
};

/* From outside the tasks. `task` is the one that it reached, or NULL for srun. */
void ending_take_signal(struct ending *ending, struct task *task, int signal);

/* Ends all tasks for this reason. */
void ending_impose(struct ending *ending, const struct outcome *outcome);

/* For a watcher that connects late. */
void ending_catch_up(const struct ending *ending, const struct task *task);

/* Several times a second. Returns whether it should be called again very soon. */
bool ending_advance(struct ending *ending);

/* Whether a task has ended in a way that makes waits meaningless. */
bool ending_has_begun(const struct ending *ending);

/* The hub is about to exit. `srun_is_done` if that is because Slurm counts the step as over. */
void ending_finish(struct ending *ending, bool srun_is_done);

#endif
