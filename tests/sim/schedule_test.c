/*
 * The verifier: for every rank count to 130 and samples to 4,096, each algorithm delivers every
 * contribution exactly once, never deadlocks, and stays within its stated depth and bytes.
 */
#include "libcoll/algo/steps.h"
#include "libcoll/base/signature.h"
#include "tests/sim/simulate.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MOST_RANKS = 4096 };

typedef struct {
    const algorithm_t *algorithm;
    call_kind_t kind;
    double (*sent)(int p); /* the stated bound, in units of the largest buffer */
} claim_t;

static double all_but_own(int p)
{
    return (p - 1.0) / p;
}

static double twice_all_but_own(int p)
{
    return 2 * all_but_own(p);
}

static double once(int p)
{
    (void)p;
    return 1;
}

static double once_a_level(int p)
{
    return ceil_log2(p);
}

static double halving_bytes(int p)
{
    return twice_all_but_own(1 << floor_log2(p)) + ceil_log2(p) - floor_log2(p);
}

/* Where p blocks do not halve evenly, each level may round up by one. */
static double halving_scatter_bytes(int p)
{
    return halving_bytes(p) + (ceil_log2(p) - floor_log2(p)) * 2.0 * floor_log2(p) / p;
}

/* The reproducible order as the manual states it, written without the algorithms' helpers. */
static symbol_t sum_of(int p, int block, bool keeps_order)
{
    static symbol_t values[MOST_RANKS];
    int width = 1;
    while (2 * width <= p)
        width *= 2;
    for (int i = 0, rank = 0; i < width; i++) {
        values[i] = symbol_input(rank++, block);
        if (i < p - width)
            values[i] = symbol_add(values[i], symbol_input(rank++, block), keeps_order);
    }
    for (; width > 1; width /= 2)
        for (size_t i = 0; i < (size_t)width / 2; i++)
            values[i] = symbol_add(values[2 * i], values[2 * i + 1], keeps_order);
    return values[0];
}

/* 0 where the rank's output must stay untouched. */
static symbol_t expected(call_kind_t kind, shape_t shape, int rank, int block, const symbol_t *sums)
{
    const call_traits_t *traits = &call_traits[kind];
    if ((traits->to_root && rank != shape.root) ||
        (traits->input_blocks && !traits->output_blocks && block != rank))
        return 0;
    if (traits->reduces)
        return sums[block];
    if (traits->from_root)
        return symbol_input(shape.root, block);
    return symbol_input(block, kind == CALL_ALLTOALL ? rank : block);
}

static void verify(const claim_t *claim, shape_t shape)
{
    static symbol_t sums[MOST_RANKS];
    const algorithm_t *algorithm = claim->algorithm;
    int p = shape.size;
    experiment_t experiment = {algorithm,
                               shape,
                               call_traits[claim->kind].reduces,
                               algorithm->reproducible,
                               claim->kind == CALL_BROADCAST,
                               NULL};
    outcome_t outcome = simulate(&experiment);
    const char *fault = outcome.fault;
    for (int block = 0; experiment.reduces && block < outcome.blocks; block++)
        sums[block] = sum_of(p, block, experiment.keeps_order);
    for (int rank = 0; !fault && rank < p; rank++)
        for (int block = 0; block < outcome.blocks; block++)
            if (outcome.outputs[(size_t)rank * outcome.blocks + block] !=
                expected(claim->kind, shape, rank, block, sums))
                fault = "an output is wrong";
    free(outcome.outputs);

    int most_peers = algorithm->neighbours_only ? 1 : ceil_log2(p);
    if (outcome.depth > algorithm->depth(p))
        fault = "deeper than stated";
    if ((double)outcome.most_sent > claim->sent(p) * outcome.blocks + 1e-6)
        fault = "sends more than stated";
    if (claim->kind != CALL_ALLTOALL && outcome.most_peers > most_peers)
        fault = "connects to too many ranks";
    if (fault)
        fail_msg("%d ranks, root %d: %s", p, shape.root, outcome.fault ? outcome.fault : fault);
}

static void holds_for_all_shapes(void **state)
{
    static const int samples[] = {255, 257, 1000, 2500, MOST_RANKS};
    const claim_t *claim = *state;
    bool rooted = call_traits[claim->kind].from_root || call_traits[claim->kind].to_root;
    for (int p = 2; p <= 130; p++)
        for (int root = 0; root < (rooted ? p : 1); root += p <= 40 ? 1 : 13)
            verify(claim, (shape_t){p, root});
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++)
        verify(claim, (shape_t){samples[i], rooted ? samples[i] / 3 : 0});
}

static bool everyone_sends_first(shape_t shape, int rank, int round, step_t *step)
{
    if (round == 0)
        step_send(step, wrap(rank + 1, shape.size), span(INPUT, 0, 1));
    if (round == 1)
        step_store(step, wrap(rank - 1, shape.size), span(OUTPUT, 0, 1));
    return round < 2;
}

static void the_simulator_finds_a_deadlock(void **state)
{
    (void)state;
    algorithm_t broken = {"broken", everyone_sends_first, one_block, all_but_one, true, true};
    outcome_t outcome = simulate(&(experiment_t){&broken, .shape = {3, 0}});
    free(outcome.outputs);
    assert_non_null(outcome.fault);
    assert_string_equal(outcome.fault, "deadlock");
}

#define CLAIM(algorithm, kind, sent)                                                         \
    {                                                                                        \
#algorithm, holds_for_all_shapes, NULL, NULL, &(claim_t){&(algorithm), kind, sent }, \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_simulator_finds_a_deadlock),
        CLAIM(ring_allreduce, CALL_ALLREDUCE, twice_all_but_own),
        CLAIM(doubling_allreduce, CALL_ALLREDUCE, once_a_level),
        CLAIM(halving_allreduce, CALL_ALLREDUCE, halving_bytes),
        CLAIM(chain_reduce, CALL_REDUCE, once),
        CLAIM(binomial_reduce, CALL_REDUCE, once),
        CLAIM(ring_reduce_scatter, CALL_REDUCE_SCATTER, all_but_own),
        CLAIM(doubling_reduce_scatter, CALL_REDUCE_SCATTER, once_a_level),
        CLAIM(halving_reduce_scatter, CALL_REDUCE_SCATTER, halving_scatter_bytes),
        CLAIM(ring_allgather, CALL_ALLGATHER, all_but_own),
        CLAIM(bruck_allgather, CALL_ALLGATHER, all_but_own),
        CLAIM(pairwise_alltoall, CALL_ALLTOALL, all_but_own),
        CLAIM(binomial_gather, CALL_GATHER, all_but_own),
        CLAIM(binomial_scatter, CALL_SCATTER, all_but_own),
        CLAIM(chain_broadcast, CALL_BROADCAST, once),
        CLAIM(binomial_broadcast, CALL_BROADCAST, once_a_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
