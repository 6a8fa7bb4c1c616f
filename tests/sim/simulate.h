/*
 * Runs an algorithm's real step function on symbols. A send completes only when its receive is
 * posted, which is the strictest that any transport may be.
 */
#ifndef TESTS_SIM_SIMULATE_H
#define TESTS_SIM_SIMULATE_H

#include "libcoll/algo/algo.h"

#include <stdint.h>

/* A 64-bit fingerprint of an expression. 0 is memory that was never written. */
typedef uint64_t symbol_t;

typedef struct {
    const algorithm_t *algorithm;
    shape_t shape;
    bool reduces;
    bool keeps_order;       /* symbols record the tree of additions, and not only the terms */
    bool root_has_output;   /* a broadcast starts from the root's output */
    const symbol_t *inputs; /* one for each rank; NULL for symbol_input */
} experiment_t;

typedef struct {
    const char *fault; /* NULL if all went well */
    int blocks;
    symbol_t *outputs; /* rank by block; the caller frees them */
    int depth;
    long most_sent, most_received; /* blocks, by any one rank */
    int most_peers;
} outcome_t;

symbol_t symbol_input(int rank, int block);
symbol_t symbol_add(symbol_t a, symbol_t b, bool keeps_order);

outcome_t simulate(const experiment_t *experiment);

#endif
