#ifndef DDP_EXPLAIN_H
#define DDP_EXPLAIN_H

#include "spank/step/message.h"

#include <stdio.h>

/* Prints --ddp-explain for `nodes`, in rank order. `answer` is the first's. `implied` may be NULL.
 */
void explain(FILE *log, const struct report *const *nodes, const struct answer *answer,
             const char *implied);

#endif
