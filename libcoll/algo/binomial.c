/*
 * Copies along a binomial tree of depth ceil(log2 p). A broadcast sends n bytes to each child;
 * gather and scatter move less than n per rank. Positions count from the root, and scratch holds a
 * rank's subtree in order of position.
 */
#include "libcoll/algo/steps.h"

typedef struct {
    int peer;
    bool is_parent;
    int first, count; /* the lower end's subtree, as blocks of this rank's scratch */
} edge_t;

/* False if this rank has no edge at `level`. */
static bool edge_at(shape_t shape, int rank, int level, edge_t *edge)
{
    int p = shape.size, position = wrap(rank - shape.root, p), distance = 1 << level;
    if (position % distance != 0)
        return false;
    if (position & distance)
        *edge = (edge_t){wrap(rank - distance, p), true, 0, min_int(distance, p - position)};
    else
        *edge = (edge_t){wrap(rank + distance, p), false, distance,
                         min_int(distance, p - position - distance)};
    return edge->count > 0;
}

static bool broadcast_step(shape_t shape, int rank, int round, step_t *step)
{
    int level = ceil_log2(shape.size) - 1 - round;
    edge_t edge;
    if (level >= 0 && edge_at(shape, rank, level, &edge))
        (edge.is_parent ? step_store : step_send)(step, edge.peer, span(OUTPUT, 0, 1));
    return level >= 0;
}

static bool gather_step(shape_t shape, int rank, int round, step_t *step)
{
    int p = shape.size, levels = ceil_log2(p);
    edge_t edge;
    if (round == 0)
        step_copy(step, span(INPUT, rank, 1), span(SCRATCH, 0, 1));
    else if (round == levels + 1 && rank == shape.root)
        step_copy(step, span(SCRATCH, 0, p), span(OUTPUT, rank, p));
    else if (round <= levels && edge_at(shape, rank, round - 1, &edge))
        (edge.is_parent ? step_send : step_store)(step, edge.peer,
                                                  span(SCRATCH, edge.first, edge.count));
    return round <= levels + 1;
}

static bool scatter_step(shape_t shape, int rank, int round, step_t *step)
{
    int p = shape.size, levels = ceil_log2(p);
    edge_t edge;
    if (round == 0 && rank == shape.root)
        step_copy(step, span(INPUT, rank, p), span(SCRATCH, 0, p));
    else if (round == levels + 1)
        step_copy(step, span(SCRATCH, 0, 1), span(OUTPUT, rank, 1));
    else if (round > 0 && round <= levels && edge_at(shape, rank, levels - round, &edge))
        (edge.is_parent ? step_store : step_send)(step, edge.peer,
                                                  span(SCRATCH, edge.first, edge.count));
    return round <= levels + 1;
}

const algorithm_t binomial_broadcast = {"binomial", broadcast_step, one_block, ceil_log2,
                                        .reproducible = true};
const algorithm_t binomial_gather = {"binomial", gather_step, block_per_rank, ceil_log2,
                                     .reproducible = true};
const algorithm_t binomial_scatter = {"binomial", scatter_step, block_per_rank, ceil_log2,
                                      .reproducible = true};
