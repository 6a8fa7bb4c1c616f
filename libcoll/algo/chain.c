/*
 * The ring cut open at the root: p-1 hops, and n bytes per rank. Successive slices follow each
 * other down the chain, so a long message keeps every link busy.
 */
#include "libcoll/algo/steps.h"

static bool broadcast_step(shape_t shape, int rank, int round, step_t *step)
{
    int next = wrap(rank + 1, shape.size);
    if (round == 0 && rank != shape.root)
        step_store(step, wrap(rank - 1, shape.size), span(OUTPUT, 0, 1));
    if (round == 1 && next != shape.root)
        step_send(step, next, span(OUTPUT, 0, 1));
    return round < 2;
}

static bool reduce_step(shape_t shape, int rank, int round, step_t *step)
{
    int head = wrap(shape.root + 1, shape.size), previous = wrap(rank - 1, shape.size);
    if (round == 0 && rank != head)
        step_combine(step, previous, previous == head ? INPUT : SCRATCH, INPUT,
                     span(rank == shape.root ? OUTPUT : SCRATCH, 0, 1));
    if (round == 1 && rank != shape.root)
        step_send(step, wrap(rank + 1, shape.size), span(rank == head ? INPUT : SCRATCH, 0, 1));
    return round < 2;
}

const algorithm_t chain_broadcast = {"chain",     broadcast_step,          one_block,
                                     all_but_one, .neighbours_only = true, .reproducible = true};
const algorithm_t chain_reduce = {"chain", reduce_step, one_block, all_but_one,
                                  .neighbours_only = true};
