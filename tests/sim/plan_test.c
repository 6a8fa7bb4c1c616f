/* The plans that all ranks of a layout choose on their own must fit together, and fit in memory. */
#include "libcoll/stage/shard_view.h"
#include "tests/sim/simulate.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_RANKS = 4096, SLOT_BYTES = 65536 };

static struct {
    int size;
    int leader_of[MOST_RANKS];
    topology_t topologies[MOST_RANKS];
    selector_t selectors[MOST_RANKS];
    plan_t plans[MOST_RANKS];
    int next_stage[MOST_RANKS];
    symbol_t buffers[MOST_RANKS][CARRY + 1];
} job;

/* Ranks land on up to `nodes` nodes at random, which is both uneven and interleaved. */
static void place_ranks(int size, int nodes, const settings_t *settings)
{
    static int first_on[MOST_RANKS];
    memset(first_on, -1, sizeof first_on);
    job.size = size;
    for (int rank = 0; rank < size; rank++) {
        int node = nodes == size ? rank : (int)(symbol_input(rank, size) % (unsigned)nodes);
        if (first_on[node] < 0)
            first_on[node] = rank;
        job.leader_of[rank] = first_on[node];
    }
    for (int rank = 0; rank < size; rank++) {
        topology_destroy(&job.topologies[rank]);
        assert_true(topology_create(&job.topologies[rank], rank, size, job.leader_of));
        selector_init(&job.selectors[rank], &job.topologies[rank], settings, SLOT_BYTES, false);
    }
}

static const stage_t *pending_stage(int rank)
{
    const plan_t *plan = &job.plans[rank];
    return job.next_stage[rank] < plan->stage_count ? &plan->stages[job.next_stage[rank]] : NULL;
}

static int rank_in(const stage_t *stage, int own_rank, int member)
{
    const topology_t *topology = &job.topologies[own_rank];
    if (stage->kind == STAGE_MESSAGES)
        return stage_rank(stage, member);
    return topology->by_node[topology->position[job.leader_of[own_rank]] + member];
}

static int shard_of(int rank, const signature_t *signature, int pass)
{
    static char nowhere;
    shards_t shards;
    view_t view;
    shards_cut(&shards, &view, &(buffers_t){.signature = signature}, pending_stage(rank), 0,
               job.plans[rank].slice, pass, &nowhere, &nowhere);
    return shards.own;
}

/* Every node has one carrier of the shard, which knows it, and which the others send to. */
static void find_carriers(const signature_t *signature, int pass, int shard)
{
    const topology_t *topology = &job.topologies[0];
    int carriers = 0;
    for (int rank = 0; rank < job.size; rank++) {
        bool carries = shard_of(rank, signature, pass) == shard;
        assert_int_equal(carries,
                         stage_peer(pending_stage(0), shard, topology->node_of[rank]) == rank);
        carriers += carries;
    }
    assert_int_equal(carriers, topology->nodes);
}

/* Each shard has its own symbols: those of its inputs, times its number. */
static symbol_t run_shard(const signature_t *signature, int pass, int shard)
{
    static symbol_t inputs[MOST_RANKS];
    const topology_t *topology = &job.topologies[0];
    const stage_t *stage = pending_stage(0);
    bool broadcast = stage->pattern == CALL_BROADCAST;
    symbol_t factor = 2 * (symbol_t)shard + 1;
    find_carriers(signature, pass, shard);
    memset(inputs, 0, sizeof inputs);
    for (int rank = 0; rank < job.size; rank++)
        if (!broadcast || stage_peer(stage, shard, topology->node_of[rank]) == rank)
            inputs[topology->node_of[rank]] +=
                factor * job.buffers[rank][broadcast ? USER_OUTPUT : USER_INPUT];
    outcome_t outcome = simulate(
        &(experiment_t){stage->algorithm, stage->shape, !broadcast, false, broadcast, inputs});
    assert_null(outcome.fault);
    symbol_t result = outcome.outputs[(size_t)stage->shape.root * outcome.blocks];
    for (int i = 0; stage->pattern != CALL_REDUCE && i < topology->nodes * outcome.blocks; i++)
        assert_int_equal(outcome.outputs[i], result);
    free(outcome.outputs);
    return result;
}

/* Runs the stage with shards, if all ranks have come to it. */
static bool run_shards(const signature_t *signature)
{
    const stage_t *stage = pending_stage(0);
    for (int rank = 0; rank < job.size; rank++) {
        const stage_t *theirs = pending_stage(rank);
        if (!theirs || theirs->kind != STAGE_SHARDS)
            return false;
        assert_ptr_equal(theirs->algorithm, stage->algorithm);
        assert_memory_equal(&theirs->shape, &stage->shape, sizeof(shape_t));
        assert_true(theirs->shards == stage->shards && theirs->passes == stage->passes);
    }
    symbol_t first = run_shard(signature, 0, 0);
    for (int shard = 1; shard < stage->shards * (int)min_size(stage->passes, LANES); shard++)
        assert_int_equal(run_shard(signature, shard / stage->shards, shard),
                         first * (2 * (symbol_t)shard + 1));
    for (int rank = 0; rank < job.size; rank++) {
        if (signature->kind != CALL_REDUCE || rank == signature->root)
            job.buffers[rank][USER_OUTPUT] = first;
        job.next_stage[rank]++;
    }
    return true;
}

/* Runs the stage that `rank` is at, if all its members have come that far. */
static bool run_stage(int rank)
{
    static symbol_t inputs[MOST_RANKS];
    const stage_t *stage = pending_stage(rank);
    if (!stage || stage->member != 0 || stage->kind == STAGE_SHARDS)
        return false;
    symbol_t sum = 0;
    for (int member = 0; member < stage->shape.size; member++) {
        int peer = rank_in(stage, rank, member);
        const stage_t *theirs = pending_stage(peer);
        if (!theirs || theirs->kind != stage->kind || theirs->pattern != stage->pattern)
            return false;
        assert_int_equal(theirs->member, member);
        assert_ptr_equal(theirs->algorithm, stage->algorithm);
        assert_memory_equal(&theirs->shape, &stage->shape, sizeof(shape_t));
        sum += inputs[member] = job.buffers[peer][theirs->input];
    }

    bool broadcast = stage->pattern == CALL_BROADCAST;
    outcome_t outcome = {0};
    if (stage->kind == STAGE_MESSAGES)
        outcome = simulate(
            &(experiment_t){stage->algorithm, stage->shape, !broadcast, false, broadcast, inputs});
    assert_null(outcome.fault);
    for (int member = 0; member < stage->shape.size; member++) {
        int peer = rank_in(stage, rank, member);
        symbol_t *output = &job.buffers[peer][pending_stage(peer)->output];
        if (outcome.outputs)
            *output = outcome.outputs[(size_t)member * outcome.blocks];
        else if (stage->pattern != CALL_REDUCE || member == stage->shape.root)
            *output = broadcast ? inputs[stage->shape.root] : sum;
        job.next_stage[peer]++;
    }
    free(outcome.outputs);
    return true;
}

static void verify_call(const signature_t *signature)
{
    symbol_t sum = 0;
    for (int rank = 0; rank < job.size; rank++) {
        select_plan(&job.selectors[rank], signature, &job.plans[rank]);
        assert_int_equal(job.plans[rank].slice, job.plans[0].slice);
        assert_int_equal(job.plans[rank].slices, job.plans[0].slices);
        job.next_stage[rank] = 0;
        memset(job.buffers[rank], 0, sizeof job.buffers[rank]);
        sum += job.buffers[rank][USER_INPUT] = symbol_input(rank, 0);
    }
    int root = signature->root;
    if (signature->kind == CALL_BROADCAST)
        sum = job.buffers[root][USER_OUTPUT] = job.buffers[root][USER_INPUT];
    for (bool moved = true; moved;) {
        moved = run_shards(signature);
        for (int rank = 0; rank < job.size; rank++)
            moved |= run_stage(rank);
    }
    for (int rank = 0; rank < job.size; rank++) {
        assert_null(pending_stage(rank));
        assert_int_equal(job.buffers[rank][USER_OUTPUT],
                         signature->kind == CALL_REDUCE && rank != root ? 0 : sum);
    }
}

static void verify_layout(int size, int nodes)
{
    static const size_t counts[] = {1, 20000, 1 << 26};
    place_ranks(size, nodes, &(settings_t){0});
    if (job.topologies[0].nodes == 1)
        return;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        int root = (int)(symbol_input(size, (int)i) % (unsigned)size);
        verify_call(&(signature_t){counts[i], 0, CALL_ALLREDUCE, .dtype = COLL_BFLOAT16});
        verify_call(&(signature_t){counts[i], root, CALL_REDUCE, .dtype = COLL_FLOAT64});
        verify_call(&(signature_t){counts[i], root, CALL_BROADCAST, .dtype = COLL_INT8});
    }
}

static void hierarchies_deliver_every_contribution_once(void **state)
{
    (void)state;
    for (int size = 2; size <= 130; size++) {
        verify_layout(size, 2);
        verify_layout(size, size / 3 + 1);
        verify_layout(size, size);
    }
    verify_layout(1000, 77);
    verify_layout(MOST_RANKS, 512);
}

/* Each rank's block crosses to each other node once, where a flat ring would take it further. */
static void a_gathered_block_enters_each_node_once(void **state)
{
    (void)state;
    signature_t allgather = {1 << 20, 0, CALL_ALLGATHER, .dtype = COLL_FLOAT32};
    for (int size = 3; size <= 40; size++) {
        place_ranks(size, 2 + size / 6, &(settings_t){0});
        const topology_t *topology = &job.topologies[0];
        for (int rank = 0; rank < size; rank++) {
            select_plan(&job.selectors[rank], &allgather, &job.plans[rank]);
            job.next_stage[rank] = 0;
        }
        const stage_t *stage = pending_stage(0);
        if (topology->nodes == 1 || topology->most == 1)
            continue;
        assert_ptr_equal(stage->algorithm, &ring_allgather);
        int entered[MOST_RANKS] = {0};
        for (int shard = 0; shard < topology->most; shard++) {
            assert_in_range(shard / stage->shards, 0, stage->passes - 1);
            find_carriers(&allgather, shard / stage->shards, shard);
            step_t step;
            for (int node = 0; node < topology->nodes; node++)
                for (int round = 0; algo_step(stage->algorithm, stage->shape, node, round, &step);
                     round++)
                    if (step.to != NOBODY && stage_owner(stage, shard, step.send.first) != NOBODY)
                        entered[stage_owner(stage, shard, step.send.first)]++;
        }
        for (int rank = 0; rank < size; rank++)
            assert_int_equal(entered[rank], topology->nodes - 1);
    }
}

static plan_t plan_on(links_t links, int size, int per_node, bool crowded,
                      const settings_t *settings, signature_t signature)
{
    int *leader_of = calloc((size_t)size, sizeof *leader_of);
    assert_non_null(leader_of);
    for (int rank = 0; rank < size; rank++)
        leader_of[rank] = rank - rank % per_node;
    topology_t topology;
    selector_t selector;
    plan_t plan;
    assert_true(topology_create(&topology, 0, size, leader_of));
    selector_init(&selector, &topology, settings, SLOT_BYTES, crowded);
    selector.links = links;
    select_plan(&selector, &signature, &plan);
    topology_destroy(&topology);
    free(leader_of);
    return plan;
}

static plan_t plan_for(int size, int per_node, bool crowded, const settings_t *settings,
                       signature_t signature)
{
    return plan_on((links_t){1, 1, false}, size, per_node, crowded, settings, signature);
}

/* 400 Gbit/s, for the 20 us that a round takes; and messages that RDMA need not copy. */
static void the_window_covers_a_fast_link_at_any_node_count(void **state)
{
    (void)state;
    enum { IN_FLIGHT = 400 * 20 * 1000 / 8, ZERO_COPY = 64 * 1024, GIB = 1 << 30 };
    for (int nodes = 2; nodes <= 512; nodes++) {
        for (int per_node = 1; per_node <= 8; per_node *= 2) {
            int size = nodes * per_node;
            const signature_t calls[] = {
                {GIB / 4, 0, CALL_ALLREDUCE, .dtype = COLL_FLOAT32},
                {GIB / 2, 0, CALL_ALLREDUCE, .dtype = COLL_BFLOAT16},
                {GIB / 4 / size, 0, CALL_ALLGATHER, .dtype = COLL_FLOAT32},
                {GIB / 4 / size, 0, CALL_REDUCE_SCATTER, .dtype = COLL_FLOAT32}};
            for (const signature_t *call = calls; call < calls + 4; call++) {
                plan_t plan =
                    plan_on((links_t){1, 1, true}, size, per_node, false, &(settings_t){0}, *call);
                const stage_t *stage = plan.stages;
                assert_int_equal(plan.stage_count, 1);
                size_t senders = max_size((size_t)stage->shards, 1);
                size_t pieces = call->kind == CALL_ALLREDUCE ? senders * (size_t)stage->blocks : 1;
                size_t message = plan.slice * dtype_partial_bytes(call->dtype) / pieces;
                size_t waves = divide_up(plan.slices, LANES);
                size_t window = senders * message * plan.slices / waves;
                if (message < ZERO_COPY || window < IN_FLIGHT)
                    fail_msg("%s by %s on %d nodes of %d: %zu in flight, in messages of %zu",
                             call_traits[call->kind].name, stage->algorithm->name, nodes, per_node,
                             window, message);
            }
        }
    }
}

static void check_memory(const plan_t *plan, const signature_t *signature)
{
    const call_traits_t *traits = &call_traits[signature->kind];
    size_t bytes =
        plan->slice * (traits->reduces ? dtype_partial_bytes : dtype_bytes)(signature->dtype);
    assert_true(plan->slice * plan->slices >= signature->count);
    assert_true(plan->slice * (plan->slices - 1) < signature->count);
    for (const stage_t *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        if (stage->output == CARRY)
            assert_true(bytes <= AREA_BYTES);
        if (!stage->algorithm)
            continue;
        size_t blocks = (size_t)stage->blocks;
        size_t whole = traits->input_blocks || traits->output_blocks
                           ? bytes * blocks
                           : divide_up(bytes, max_size((size_t)stage->shards, 1));
        bool one_block = stage->algorithm->neighbours_only || signature->kind == CALL_ALLTOALL;
        assert_true((one_block ? round_up(whole / blocks, CACHE_LINE) : whole) <= AREA_BYTES);
    }
}

static void no_plan_outgrows_the_scratch_pool(void **state)
{
    (void)state;
    static const int sizes[] = {2, 3, 24, 1000, MAX_RANKS};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        for (int trial = 0; trial < 200; trial++) {
            uint64_t dice = symbol_input(sizes[i], trial);
            signature_t signature = {1 + (dice >> (28 + trial % 36)), 0, CALL_ALLREDUCE + dice % 8,
                                     .dtype = dice / 8 % 8};
            settings_t settings = {.algo = dice / 64 % 3};
            plan_t plan = plan_on((links_t){1 + trial % 5, 1, trial % 3 == 0}, sizes[i],
                                  1 + trial % 4 % 3, false, &settings, signature);
            check_memory(&plan, &signature);
        }
    }
}

static const algorithm_t *choice(int size, size_t count, settings_t settings)
{
    signature_t allreduce = {count, 0, CALL_ALLREDUCE, .dtype = COLL_FLOAT32};
    return plan_for(size, 1, false, &settings, allreduce).stages[0].algorithm;
}

static void size_shape_and_settings_choose_the_algorithm(void **state)
{
    (void)state;
    settings_t plain = {0};
    assert_ptr_equal(choice(64, 2, plain), &doubling_allreduce);
    assert_ptr_equal(choice(1024, 1 << 18, plain), &halving_allreduce);
    assert_ptr_equal(choice(64, 1 << 26, plain), &ring_allreduce);
    assert_ptr_equal(choice(3, 1 << 22, plain), &ring_allreduce);
    assert_ptr_equal(choice(64, 2, (settings_t){.algo = ALGO_RING}), &ring_allreduce);
    assert_ptr_equal(choice(64, 1 << 26, (settings_t){.algo = ALGO_TREE}), &halving_allreduce);
    assert_ptr_equal(choice(64, 1 << 26, (settings_t){.reproducible = true}), &halving_allreduce);
}

static void ranks_that_share_cores_keep_to_one_exchange_for_longer(void **state)
{
    (void)state;
    signature_t allreduce = {1024, 0, CALL_ALLREDUCE, .dtype = COLL_FLOAT32};
    assert_int_equal(plan_for(8, 8, false, &(settings_t){0}, allreduce).stage_count, 2);
    assert_int_equal(plan_for(8, 8, true, &(settings_t){0}, allreduce).stage_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hierarchies_deliver_every_contribution_once),
        cmocka_unit_test(a_gathered_block_enters_each_node_once),
        cmocka_unit_test(the_window_covers_a_fast_link_at_any_node_count),
        cmocka_unit_test(no_plan_outgrows_the_scratch_pool),
        cmocka_unit_test(size_shape_and_settings_choose_the_algorithm),
        cmocka_unit_test(ranks_that_share_cores_keep_to_one_exchange_for_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
