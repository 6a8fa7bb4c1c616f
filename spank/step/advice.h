/* Steps that would hang or waste GPUs, and what to say about them. `nodes` are in rank order. */
#ifndef DDP_ADVICE_H
#define DDP_ADVICE_H

#include "spank/step/message.h"

#include <stdio.h>

/* False for a step that cannot form one group. */
bool advice_allows(const struct report *const *nodes, uint32_t count, struct problem *problem);

/* Prints at most one warning. */
void advice_warn(FILE *log, const struct report *const *nodes, uint32_t count);

/* `status` is from wait(). */
void advice_describe_failure(char *text, size_t size, uint32_t rank, const char *node, int status);

/* The failures that have been worth a word so far. Starts as zeros. */
struct failures {
    uint32_t count;
    bool one_was_killed;
};

/* Counts a failed task, unless Slurm probably ended it because of an earlier one. */
bool advice_count_failure(struct failures *failures, int status);

#endif
