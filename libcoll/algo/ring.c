/*
 * The ring. Reduce-scatter and allgather each take p-1 rounds and send (p-1)n/p bytes per rank.
 * One after the other they are an allreduce, which meets the lower bound of 2(p-1)n/p.
 */
#include "libcoll/algo/steps.h"

/* Block b starts at rank b+1, gains one contribution at each hop, and is finished by rank b. */
static bool reduce_scatter_step(shape_t shape, int rank, int round, step_t *step)
{
    int p = shape.size;
    if (round >= p - 1)
        return false;
    place_t travelling = round == 0 ? INPUT : SCRATCH;
    place_t result = round == p - 2 ? OUTPUT : SCRATCH;
    step_send(step, wrap(rank + 1, p), span(travelling, wrap(rank - 1 - round, p), 1));
    step_combine(step, wrap(rank - 1, p), travelling, INPUT,
                 span(result, wrap(rank - 2 - round, p), 1));
    return true;
}

/* Each finished block then goes once around. */
static bool circulate(int p, int rank, int round, step_t *step)
{
    if (round >= p - 1)
        return false;
    step_send(step, wrap(rank + 1, p), span(OUTPUT, wrap(rank - round, p), 1));
    step_store(step, wrap(rank - 1, p), span(OUTPUT, wrap(rank - 1 - round, p), 1));
    return true;
}

static bool allreduce_step(shape_t shape, int rank, int round, step_t *step)
{
    return reduce_scatter_step(shape, rank, round, step) ||
           circulate(shape.size, rank, round - (shape.size - 1), step);
}

static bool allgather_step(shape_t shape, int rank, int round, step_t *step)
{
    if (round > 0)
        return circulate(shape.size, rank, round - 1, step);
    step_copy(step, span(INPUT, rank, 1), span(OUTPUT, rank, 1));
    return true;
}

static int twice_around(int size)
{
    return 2 * (size - 1);
}

const algorithm_t ring_allreduce = {"ring", allreduce_step, block_per_rank, twice_around,
                                    .neighbours_only = true};
const algorithm_t ring_reduce_scatter = {"ring", reduce_scatter_step, block_per_rank, all_but_one,
                                         .neighbours_only = true};
const algorithm_t ring_allgather = {"ring",      allgather_step,          block_per_rank,
                                    all_but_one, .neighbours_only = true, .reproducible = true};
