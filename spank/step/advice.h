/* Steps that would hang or waste GPUs, and what to say about them. `nodes` are in rank order. */
#ifndef DDP_ADVICE_H
#define DDP_ADVICE_H

#include "spank/step/message.h"

#include <stdio.h>

/* False for a step that cannot form one group. */
bool advice_allows(const struct report *const *nodes, uint32_t count, struct problem *problem);

/* Prints at most one warning. */
void advice_warn(FILE *log, const struct report *const *nodes, uint32_t count);

#endif
