/* Attempts, one after another, until the policy or a lack of nodes ends them. */
#ifndef DDP_SERIES_H
#define DDP_SERIES_H

#include "spank/step/options.h"

/* `words` is the srun command. False if it is refused, or an attempt cannot be made. */
bool series_run(char *const *words, const struct options *options, uint32_t *status,
                struct problem *problem);

#endif
