/*
 * Bruck's allgather: ceil(log2 p) rounds and (p-1)n/p bytes per rank, for any p. Scratch block i
 * holds the input of rank + i, and each round doubles how many there are.
 */
#include "libcoll/algo/steps.h"

static bool allgather_step(shape_t shape, int rank, int round, step_t *step)
{
    int p = shape.size, levels = ceil_log2(p);
    if (round == 0) {
        step_copy(step, span(INPUT, rank, 1), span(SCRATCH, 0, 1));
    } else if (round <= levels) {
        int have = 1 << (round - 1), count = min_int(have, p - have);
        step_send(step, wrap(rank - have, p), span(SCRATCH, 0, count));
        step_store(step, wrap(rank + have, p), span(SCRATCH, have, count));
    } else if (round == levels + 1) {
        step_copy(step, span(SCRATCH, 0, p), span(OUTPUT, rank, p));
    }
    return round <= levels + 1;
}

const algorithm_t bruck_allgather = {"bruck", allgather_step, block_per_rank, ceil_log2,
                                     .reproducible = true};
