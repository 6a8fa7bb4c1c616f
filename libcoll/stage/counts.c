/*
 * The first step of an uneven all-to-all: each rank tells each other what it has for it. In a node
 * the data goes along, and if all of it fits the slots, that is the whole call.
 */
#include "libcoll/stage/stage.h"

#include <assert.h>

static_assert(sizeof(notice_t) <= SLOT_BYTES_PER_RANK, "a slot has room for the notices");
static_assert(MAX_RANKS * sizeof(notice_t) <= LANES * AREA_BYTES, "so has the carry");

enum { POST, WAIT };

/* An odd multiplier loses no difference in one count. */
static uint64_t weigh(int sender, int receiver, size_t count)
{
    return (hash_step((uint64_t)sender << 32, (uint64_t)receiver + 1) | 1) * count;
}

static notice_t own_notice(const run_t *run)
{
    const topology_t *topology = run->selector->topology;
    const uneven_t *uneven = run->call.uneven;
    notice_t notice = {0};
    for (int peer = 0; peer < topology->size; peer++) {
        notice.most = max_size(notice.most, uneven->input.counts[peer]);
        notice.balance += weigh(topology->rank, peer, uneven->input.counts[peer]) -
                          weigh(peer, topology->rank, uneven->output.counts[peer]);
    }
    return notice;
}

static void take_notice(run_t *run, notice_t *sum, int sender, const notice_t *notice)
{
    if (notice->count != run->call.uneven->output.counts[sender] && !run->halted) {
        run->dissent.found = run->halted = true;
        run->dissent.peer = sender;
        run->dissent.count = notice->count;
    }
    sum->most = max_size(sum->most, notice->most);
    sum->balance += notice->balance;
}

/* The balance stops every rank, though only a receiver can say which count is wrong. */
static bool conclude(run_t *run, const notice_t *sum)
{
    run->agreed.count = sum->most;
    run->halted |= sum->balance != 0;
    return !run->halted;
}

void counts_announce(const run_t *run, notice_t *table)
{
    notice_t notice = own_notice(run);
    for (int peer = 0; peer < run->selector->topology->size; peer++) {
        table[peer] = notice;
        table[peer].count = run->call.uneven->input.counts[peer];
    }
}

bool counts_agree(run_t *run, const notice_t *table)
{
    notice_t sum = {0};
    for (int peer = 0; peer < run->selector->topology->size; peer++)
        take_notice(run, &sum, peer, &table[peer]);
    return conclude(run, &sum);
}

/* The bytes of a slot for each peer. */
static size_t share_of(const node_t *node)
{
    return node->size <= 2 ? node->slot_bytes
                           : node->slot_bytes / (size_t)(node->size - 1) / SLOT_BYTES_PER_RANK *
                                 SLOT_BYTES_PER_RANK;
}

/* Between two ranks the notice shares the flag's cache line, and a few bytes of data do too. */
static notice_t *notice_in(const node_t *node, size_t share, int sender, int receiver)
{
    slot_t *slot = node_slot(node, 0, sender);
    return (notice_t *)(node->size == 2
                            ? slot->tiny
                            : slot->data + (size_t)(receiver - (receiver > sender)) * share);
}

static char *data_after(const node_t *node, notice_t *notice, int sender, size_t bytes)
{
    slot_t *slot = node_slot(node, 0, sender);
    return node->size == 2 && sizeof *notice + bytes > sizeof slot->tiny ? slot->data
                                                                         : (char *)(notice + 1);
}

static bool fits(const run_t *run, size_t share, size_t count)
{
    return sizeof(notice_t) + count * dtype_bytes(run->reducer.dtype) <= share;
}

static void post(run_t *run, notice_t notice, size_t share)
{
    node_t *node = run->node;
    const blocks_t *input = &run->call.uneven->input;
    size_t element = dtype_bytes(run->reducer.dtype);
    for (int peer = 0; peer < node->size; peer++) {
        if (peer == node->rank)
            continue;
        notice_t *posted = notice_in(node, share, node->rank, peer);
        notice.count = input->counts[peer];
        if (notice.count && fits(run, share, notice.most))
            memcpy(data_after(node, posted, node->rank, notice.count * element),
                   run->call.send + input->offsets[peer] * element, notice.count * element);
        *posted = notice;
    }
    if (node->size > 1)
        slot_publish(node, node_slot(node, 0, node->rank), node_token(node, 0, run->stamp, 0));
}

static void collect(const run_t *run, size_t share)
{
    const node_t *node = run->node;
    const uneven_t *uneven = run->call.uneven;
    size_t element = dtype_bytes(run->reducer.dtype);
    for (int peer = 0; peer < node->size; peer++) {
        size_t bytes = uneven->output.counts[peer] * element;
        if (bytes)
            memcpy(run->call.recv + uneven->output.offsets[peer] * element,
                   peer == node->rank
                       ? run->call.send + uneven->input.offsets[peer] * element
                       : data_after(node, notice_in(node, share, peer, node->rank), peer, bytes),
                   bytes);
    }
}

progress_t counts_advance(run_t *run, lane_t *lane)
{
    node_t *node = run->node;
    size_t share = share_of(node);
    progress_t progress = STUCK;
    if (lane->phase == POST) {
        run->notice = own_notice(run);
        run->notice.count = run->call.uneven->input.counts[node->rank];
        post(run, run->notice, share);
        lane->phase = WAIT;
        progress = MOVED;
    }
    if (!exchange_arrived(run, lane))
        return progress;
    notice_t sum = {0};
    for (int peer = 0; peer < node->size; peer++)
        take_notice(run, &sum, peer,
                    peer == node->rank ? &run->notice : notice_in(node, share, peer, node->rank));
    run->satisfied = conclude(run, &sum) && fits(run, share, sum.most);
    if (run->satisfied)
        collect(run, share);
    node_end_use(node, 0, false);
    return FINISHED;
}
