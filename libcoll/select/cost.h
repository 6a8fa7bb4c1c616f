/*
 * A latency and bandwidth model over the algorithms' own step functions. It uses integers, so that
 * every rank reaches the same choice.
 */
#ifndef COLL_SELECT_COST_H
#define COLL_SELECT_COST_H

#include "libcoll/algo/algo.h"

#include <stdint.h>

/* Slices in flight at once. */
enum { LANES = 4 };

/*
 * One hop and one byte at 100 Gbit/s. Only their ratio decides, and TCP on 10 to 25 Gbit/s has
 * about the same one.
 */
enum { HOP_PICOSECONDS = 2500000, BYTE_PICOSECONDS = 80 };

/* What an algorithm asks of rank 0, which is the root and never has less to do than another. */
typedef struct {
    const algorithm_t *algorithm;
    int blocks, depth;
    int rounds;    /* those with a message */
    uint64_t load; /* blocks moved and added, in quarters */
} profile_t;

profile_t cost_profile(const algorithm_t *algorithm, int size);

/* The time for `bytes`, the sum of all blocks, cut into slices of `slice_bytes`. */
uint64_t cost_picoseconds(const profile_t *profile, uint64_t bytes, uint64_t slice_bytes);

#endif
