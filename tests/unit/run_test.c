/*
 * Each kind of stage, with no communicator: the runs of several ranks take turns in one thread, in
 * a seeded order, on real slots and with a stand-in for UCX.
 */
#include "libcoll/stage/run.h"

#include <sys/mman.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST = 5, COUNT = 333, SLOT = 256 };

static struct {
    topology_t topology;
    selector_t selector;
    node_t node;
    heap_t heap;
    run_t run;
    const void *sources[MOST];
    void *targets[MOST];
    int32_t *send, *recv, ordinary[2][MOST * COUNT];
    signature_t signature;
    uneven_t uneven;
} ranks[MOST];

static arena_t arena;
static int size;
static uint64_t turns;

/* A transfer waits here until its other half comes. */
static struct {
    transfer_t *transfer;
    int owner;
} posted[2 * LANES * MOST];
static int posted_count;
static unsigned ways_of_last_rank; /* a bit for each */

static void post(ucx_t *ucx, transfer_t *transfer, transfer_t made)
{
    int owner = *(int *)ucx;
    *transfer = made;
    for (int i = 0; i < posted_count; i++) {
        transfer_t *other = posted[i].transfer, *from = made.receives ? other : transfer;
        transfer_t *to = made.receives ? transfer : other;
        if (other->receives == made.receives || other->tag != made.tag || other->peer != owner ||
            posted[i].owner != made.peer)
            continue;
        assert_int_equal(from->bytes, to->bytes);
        assert_int_equal(from->rail, to->rail);
        if (from->bytes)
            memcpy(to->data, from->data, from->bytes);
        from->pending = to->pending = false;
        posted[i] = posted[--posted_count];
        return;
    }
    posted[posted_count].transfer = transfer;
    posted[posted_count++].owner = owner;
}

static transfer_t transfer_of(const message_t *message, bool receives)
{
    return (transfer_t){.peer = message->peer,
                        .rail = (int)message->stripe,
                        .pending = true,
                        .receives = receives,
                        .tag = message->tag,
                        .bytes = message->bytes,
                        .data = message->data};
}

void ucx_send(ucx_t *ucx, transfer_t *transfer, const message_t *message, bool paced)
{
    (void)paced;
    post(ucx, transfer, transfer_of(message, false));
}

void ucx_receive(ucx_t *ucx, transfer_t *transfer, const message_t *message, const reader_t *reader)
{
    (void)reader;
    post(ucx, transfer, transfer_of(message, true));
}

void ucx_release(region_t *region)
{
    (void)region;
}

/* An address may be slow to come. */
static bool connect_at_times(void *context, int peer)
{
    (void)context;
    return hash_step(turns, (uint64_t)peer) % 4;
}

static void close_ranks(void)
{
    for (int r = 0; r < size; r++) {
        heap_destroy(&ranks[r].heap, &ranks[r].node);
        node_leave(&ranks[r].node);
        topology_destroy(&ranks[r].topology);
    }
    arena_close(&arena);
}

static void open_ranks(int count, const int *leaders)
{
    static const int identity[MOST] = {0, 1, 2, 3, 4};
    static char pools[MOST][POOL_BYTES];
    uint64_t regions[MOST] = {0};
    int leader_of[MOST] = {0};
    memcpy(leader_of, leaders, (size_t)count * sizeof *leaders);
    size = count;
    arena = (arena_t){.slot_bytes = SLOT, .cache_share = SIZE_MAX};
    assert_true(arena_open(&arena, memfd_create("test", 0)));
    memset(ranks, 0, sizeof ranks);
    for (int r = 0; r < size; r++) {
        __typeof__(*ranks) *rank = &ranks[r];
        assert_true(topology_create(&rank->topology, r, size, leader_of));
        regions[r] = arena_reserve(&arena, node_region_bytes(size, SLOT));
        rank->node = node_create(&arena, regions[leader_of[r]], rank->topology.local_size,
                                 rank->topology.local_rank);
        assert_true(node_map(&rank->node) && node_hold(&rank->node));
        selector_init(&rank->selector, &rank->topology, &(settings_t){.test_chunk = 64},
                      rank->node.slot_bytes, false);
        rank->run =
            (run_t){&rank->selector,
                    &rank->node,
                    &rank->heap,
                    {(ucx_t *)&rank->topology.rank, identity, connect_at_times, NULL, false},
                    rank->sources,
                    rank->targets,
                    .pool = pools[r],
                    .reducer.ranks = size};
        rank->send = rank->ordinary[0];
        rank->recv = rank->ordinary[1];
    }
}

static int32_t value_of(int rank, size_t i)
{
    return (rank + 1) * 10000 + (int32_t)i;
}

/* Returns how many ranks have finished. */
static int take_turns(void)
{
    bool finished[MOST] = {0};
    int count = 0;
    for (int r = 0; r < size; r++) {
        const signature_t *signature = &ranks[r].signature;
        for (size_t i = 0; i < (size_t)size * COUNT; i++)
            ranks[r].send[i] = value_of(r, i);
        ranks[r].run.stamp = hash_step(ranks[r].run.stamp + 1, signature->count);
        run_start(&ranks[r].run,
                  &(buffers_t){signature, (char *)ranks[r].send, (char *)ranks[r].recv,
                               call_traits[signature->kind].uneven ? &ranks[r].uneven : NULL},
                  1);
    }
    for (int i = 0; i < 100000 && count < size; i++) {
        int r = (int)(hash_step(++turns, 0) % (uint64_t)size);
        if (!finished[r])
            count += finished[r] = run_advance(&ranks[r].run) == FINISHED;
        ways_of_last_rank |= 1U << ranks[size - 1].run.way;
    }
    return count;
}

static void check_sum(size_t count, int stage, stage_kind_t kind)
{
    for (int r = 0; r < size; r++)
        ranks[r].signature = (signature_t){count, .kind = CALL_ALLREDUCE, .dtype = COLL_INT32};
    assert_int_equal(take_turns(), size);
    assert_int_equal(ranks[0].run.plan->stages[stage].kind, kind);
    for (int r = 0; r < size; r++)
        for (size_t i = 0; i < count; i++)
            assert_int_equal(ranks[r].recv[i], 5000 * size * (size + 1) + size * (int)i);
}

static void the_exchange_and_the_ring_take_turns_in_the_slots(void **state)
{
    (void)state;
    for (int count = 2; count <= MOST; count++) {
        open_ranks(count, (int[MOST]){0});
        for (int round = 0; round < 3; round++) {
            check_sum(3, 0, STAGE_EXCHANGE);
            check_sum(COUNT, 0, STAGE_NODE_RING);
        }
        close_ranks();
    }
}

static void messages_need_no_buffering_alone_or_between_nodes(void **state)
{
    (void)state;
    open_ranks(5, (int[]){0, 1, 2, 3, 4});
    check_sum(3, 0, STAGE_MESSAGES);
    check_sum(COUNT, 0, STAGE_MESSAGES);
    close_ranks();
    open_ranks(5, (int[]){0, 1, 0, 1, 4});
    check_sum(3, 1, STAGE_MESSAGES);
    check_sum(COUNT, 0, STAGE_SHARDS);
    close_ranks();
}

static void share_buffers(void)
{
    uint64_t sizes[MOST];
    for (int r = 0; r < size; r++)
        sizes[r] = sizeof ranks->ordinary;
    uint64_t offset = heap_reserve(&ranks[0].node, sizes);
    for (int r = 0; r < size; r++) {
        void *memory;
        assert_int_equal(heap_allocate(&ranks[r].heap, &ranks[r].node, offset, sizes, &memory),
                         COLL_OK);
        ranks[r].send = memory;
        ranks[r].recv = ranks[r].send + (size_t)MOST * COUNT;
        ranks[r].run.heap_in_use = true;
    }
}

static void buffers_are_used_directly_only_if_all_are_shared(void **state)
{
    (void)state;
    open_ranks(3, (int[MOST]){0});
    share_buffers();
    check_sum(COUNT, 0, STAGE_DIRECT);
    ranks[1].recv = ranks[1].ordinary[1];
    check_sum(COUNT, 0, STAGE_NODE_RING);
    close_ranks();
}

/* Returns a bit for each way that the calls took. */
static unsigned try_ways(call_kind_t kind, size_t count)
{
    ways_of_last_rank = 0;
    for (int call = 0; call < 80; call++) {
        for (int r = 0; r < size; r++) {
            ranks[r].signature = (signature_t){count, .kind = kind, .dtype = COLL_INT32};
            ranks[r].node.cache_share = 1;
            memset(ranks[r].recv, 0, (size_t)size * COUNT * sizeof(int32_t));
        }
        assert_int_equal(take_turns(), size);
        const run_t *run = &ranks[size - 1].run;
        ways_of_last_rank |= (run->heap_in_use && !run->satisfied) << WAY_SLOTS;
        for (int r = 0; r < size; r++)
            for (size_t i = 0; i < count * (kind == CALL_ALLGATHER ? size : 1); i++)
                assert_int_equal(ranks[r].recv[i], kind == CALL_ALLGATHER
                                                       ? value_of((int)(i / count), i % count)
                                                       : 5000 * size * (size + 1) + size * (int)i);
    }
    return ways_of_last_rank;
}

static void every_way_is_tried_and_right_but_none_changes_the_order_of_a_sum(void **state)
{
    (void)state;
    for (int count = 2; count <= MOST; count++) {
        for (int in_place = 0; in_place < 2; in_place++) {
            open_ranks(count, (int[MOST]){0});
            for (int r = 0; r < size; r++)
                ranks[r].selector.slot_bytes = CACHE_LINE;
            unsigned fills = 1 << WAY_STREAMED_SLOTS | 1 << WAY_READ_AHEAD;
            assert_int_equal(try_ways(CALL_ALLGATHER, COUNT / 2) & fills, 0);
            /* So many slices are timed in stints, and the last rank follows within the call. */
            assert_int_equal(try_ways(CALL_ALLGATHER, COUNT) & fills, fills);
            share_buffers();
            for (int r = 0; in_place && r < size; r++)
                ranks[r].recv = ranks[r].send;
            for (size_t elements = COUNT / 3; elements <= COUNT; elements *= 3)
                assert_int_equal(try_ways(CALL_ALLREDUCE, elements) & ~fills,
                                 1 << WAY_USUAL | 1 << WAY_OTHER_STORES | 1 << WAY_PULL |
                                     (size == 2) << WAY_SLOTS);
            close_ranks();
        }
    }
}

static void calls_that_disagree_stall(void **state)
{
    (void)state;
    open_ranks(3, (int[MOST]){0});
    for (int r = 0; r < size; r++)
        ranks[r].signature = (signature_t){2 + r / 2, .kind = CALL_ALLREDUCE, .dtype = COLL_INT32};
    assert_int_equal(take_turns(), 0);
    close_ranks();
}

/* Rank r sends `unit` * r elements to each rank. */
static int exchange_unevenly(size_t unit, size_t error)
{
    static size_t sent[MOST][MOST], expected[MOST][MOST], offsets[MOST];
    for (int r = 0; r < size; r++) {
        for (int peer = 0; peer < size; peer++)
            sent[r][peer] = expected[peer][r] = unit * (size_t)r;
        offsets[r] = (size_t)r * COUNT;
        ranks[r].signature = (signature_t){.kind = CALL_ALLTOALLV, .dtype = COLL_INT32};
        ranks[r].uneven = (uneven_t){{sent[r], offsets}, {expected[r], offsets}, NULL};
    }
    sent[2][0] += error;
    int finished = take_turns();
    for (int r = 0; r < finished; r++)
        for (int peer = 0; peer < size; peer++)
            for (size_t i = 0; i < expected[r][peer]; i++)
                assert_int_equal(ranks[r].recv[offsets[peer] + i], value_of(peer, offsets[r] + i));
    return finished;
}

static void counts_come_first_and_one_wrong_pair_stops_all(void **state)
{
    (void)state;
    for (int apart = 0; apart < 2; apart++) {
        open_ranks(3, (int[MOST]){0, apart, 0});
        assert_int_equal(exchange_unevenly(2, 0), 3);
        assert_int_equal(ranks[0].run.prelude.stages[0].kind,
                         apart ? STAGE_MESSAGES : STAGE_COUNTS);
        assert_int_equal(exchange_unevenly(150, 0), 3);
        assert_int_equal(exchange_unevenly(2, 1), 0);
        assert_true(ranks[0].run.dissent.found && !ranks[1].run.dissent.found);
        assert_true(ranks[0].run.dissent.peer == 2 && ranks[0].run.dissent.count == 5);
        close_ranks();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exchange_and_the_ring_take_turns_in_the_slots),
        cmocka_unit_test(messages_need_no_buffering_alone_or_between_nodes),
        cmocka_unit_test(buffers_are_used_directly_only_if_all_are_shared),
        cmocka_unit_test(every_way_is_tried_and_right_but_none_changes_the_order_of_a_sum),
        cmocka_unit_test(calls_that_disagree_stall),
        cmocka_unit_test(counts_come_first_and_one_wrong_pair_stops_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
