/* Finds the workers on which Slurm cannot start a task. */
#ifndef DDP_ROLL_CALL_H
#define DDP_ROLL_CALL_H

#include "spank/run/retry/crew.h"

/* Runs a short step on each worker, unless they are many and one on all succeeds. Those that fail
 * are lost. Returns the first of them, or NULL. */
struct member *roll_call(struct crew *crew, const char *srun, const char *job);

#endif
