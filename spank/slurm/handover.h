/* With --ddp-restarts or --ddp-spares, srun becomes ddp-retry, which runs srun for each attempt. */
#ifndef DDP_HANDOVER_H
#define DDP_HANDOVER_H

#include "spank/step/options.h"

/* In srun, once it has parsed its flags. Returns only if there is nothing to hand over, or false if
 * that fails. */
bool handover_to_retry(const struct options *options, struct problem *problem);

/* In sbatch and salloc: leaves word of --no-kill in the job's environment. */
void handover_note_no_kill(void);

#endif
