/* The plugin in srun, sbatch and salloc. Runs as the user, and exits on an error. */
#ifndef DDP_CLIENT_SIDE_H
#define DDP_CLIENT_SIDE_H

#include <stdint.h>

#include <slurm/spank.h>

/* Also for slurmstepd, which must know the options but takes their values from the ticket. */
void client_side_register(spank_t spank, int count, char **arguments);

/* After the options of each component have been read. */
void client_side_prepare(void);

/* In srun, once the step exists. */
void client_side_launch(spank_t spank);

void client_side_finish(void);

#endif
