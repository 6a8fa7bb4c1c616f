/* Nodes that have gone out of reach. Each is found once. */
#ifndef DDP_LOSSES_H
#define DDP_LOSSES_H

#include "spank/watch/hub/journal.h"

/* Those that have been silent for this many milliseconds, or whose slurmstepd has died. */
bool losses_find(struct table *table, uint32_t silence, struct outcome *outcome);

/* For a step that Slurm counts as over: those whose tasks still run, and heard nothing of it. */
bool losses_find_abandoned(struct table *table, struct outcome *outcome);

/* Says which answer again, and withdraws `outcome` if it was their loss and none is left. */
void losses_tell_returns(struct table *table, struct journal *journal, struct outcome *outcome);

#endif
