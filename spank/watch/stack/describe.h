/* Puts a classified stack into words. Pure. */
#ifndef DDP_DESCRIBE_H
#define DDP_DESCRIBE_H

#include "spank/watch/stack/classify.h"

/* Fills all but `unreadable`. */
void describe(const struct stack *stack, const struct site *site, struct sighting *sighting);

/* If this is a data loader's worker that is making a batch, tells how telling that is: 2 in the
 * user's code, 1 in a library's. Then it cuts off the frames outside the worker's loop. */
int describe_trim_worker(struct stack *stack);

/* Puts a trimmed worker's place and frames in front of its rank's. */
void describe_worker(const struct stack *worker, struct sighting *rank);

#endif
