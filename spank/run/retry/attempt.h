/* One run of srun, and what its hub says of it. */
#ifndef DDP_ATTEMPT_H
#define DDP_ATTEMPT_H

#include "spank/step/outcome.h"
#include "spank/step/retry_terms.h"

/* Times are those of clock_now(). */
struct attempt {
    struct retry_greeting hub;
    int64_t started_at; /* of the tasks; 0 if no watcher was heard of */
    int64_t failed_at;
    int64_t safe_at; /* when no task can be running any more */
    struct outcome outcome;
    uint32_t status;
    bool lingers; /* we killed srun, so Slurm may count the step as running */
};

/* Listens on a port from `low` to `high`, or on any if those are 0. `options` reach the step. */
bool attempt_run(struct attempt *attempt, char *const *words, const struct options *options,
                 uint32_t low, uint32_t high, struct problem *problem);

#endif
