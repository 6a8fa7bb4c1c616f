/*
 * All-to-all in p rounds and (p-1)n/p bytes per rank. Ranks whose sum is the round swap blocks,
 * so a block leaves in the round that replaces it, which is what makes it work in place.
 */
#include "libcoll/algo/steps.h"

static bool alltoall_step(shape_t shape, int rank, int round, step_t *step)
{
    if (round >= shape.size)
        return false;
    int peer = wrap(round - rank, shape.size);
    if (peer == rank) {
        step_copy(step, span(INPUT, rank, 1), span(OUTPUT, rank, 1));
    } else {
        step_send(step, peer, span(INPUT, peer, 1));
        step_store(step, peer, span(OUTPUT, peer, 1));
    }
    return true;
}

const algorithm_t pairwise_alltoall = {"pairwise", alltoall_step, block_per_rank, block_per_rank,
                                       .reproducible = true};
