#include "libcoll/stage/trade.h"

static void begin(lane_t *lane, int kind, span_t blocks, char *sum)
{
    const shards_t *shards = &lane->shards;
    size_t end = min_size((size_t)(blocks.first + blocks.count) * shards->block, shards->length);
    lane->trade.at = (size_t)blocks.first * shards->block;
    lane->trade.end = end;
    lane->trade.kind = lane->trade.at < end ? kind : NO_TRADE;
    lane->trade.sum = sum;
    lane->trade.arrived = -1;
}

void trade_feed(lane_t *lane, span_t blocks, char *sum)
{
    begin(lane, FEED, blocks, sum);
}

void trade_spread(lane_t *lane, span_t blocks)
{
    if (lane->stage->topology->local_size > 1)
        begin(lane, SPREAD, blocks, NULL);
}

static size_t element_of(const lane_t *lane)
{
    return lane->shards.slice.areas[OUTPUT].element;
}

static int carrier_of(const lane_t *lane, int shard)
{
    const topology_t *topology = lane->stage->topology;
    return topology_local_rank(topology, topology_carrier(topology, lane->stage->member, shard));
}

static stretch_t stretch_at(const lane_t *lane, place_t place, int shard, size_t done)
{
    return shards_stretch(&lane->shards, lane->stage, place, shard, lane->trade.at + done,
                          lane->trade.at + lane->piece);
}

/* In a feed, a slot has a piece for each shard. Where all ranks carry one, its own is left out. */
static size_t pieces_in_slot(const run_t *run, const lane_t *lane)
{
    int count = lane->shards.count;
    return lane->trade.kind == SPREAD ? 1
                                      : max_size((size_t)(count - (count == run->node->size)), 1);
}

static char *piece_for(const run_t *run, const lane_t *lane, int sender, int shard)
{
    int index = lane->shards.count == run->node->size ? carrier_of(lane, shard)
                                                      : shard - lane->shards.first;
    index -= lane->shards.count == run->node->size && index > sender;
    return node_slot(run->node, lane->index, sender)->data +
           (size_t)index * lane->piece * element_of(lane);
}

static void pack(const lane_t *lane, place_t place, int shard, char *piece)
{
    size_t element = element_of(lane);
    for (size_t done = 0; done < lane->piece;) {
        stretch_t stretch = stretch_at(lane, place, shard, done);
        stage_copy(piece + done * element, stretch.data, stretch.count * element);
        done += stretch.count + stretch.gap;
    }
}

static void post(run_t *run, lane_t *lane)
{
    node_t *node = run->node;
    const shards_t *shards = &lane->shards;
    size_t element = element_of(lane);
    lane->piece = lane->trade.end - lane->trade.at;
    if (node->size == 1)
        return;
    size_t room = node->slot_bytes / pieces_in_slot(run, lane) / element;
    lane->piece = min_size(lane->piece, room > CACHE_LINE ? room - room % CACHE_LINE : room);
    slot_t *slot = node_slot(node, lane->index, node->rank);
    if (lane->trade.kind == FEED) {
        for (int shard = shards->first; shard < shards->first + shards->count; shard++)
            if (shard != shards->own)
                pack(lane, INPUT, shard, piece_for(run, lane, node->rank, shard));
    } else if (shards->own != NOBODY && lane->stage->pattern != CALL_REDUCE) {
        pack(lane, OUTPUT, shards->own, slot->data);
    } else if (shards->own != NOBODY && lane->trade.at < lane->view.total) {
        stage_copy(slot->data, view_at(&lane->view, OUTPUT, 0, lane->trade.at),
                   min_size(lane->piece, lane->view.total - lane->trade.at) * element);
    }
    slot_publish(node, slot, node_token(node, lane->index, run->stamp, 0));
}

static bool all_have_posted(const run_t *run, lane_t *lane)
{
    const node_t *node = run->node;
    uint64_t token = node_token(node, lane->index, run->stamp, 0);
    for (int *next = &lane->trade.arrived; *next < node->size; ++*next)
        if (*next != node->rank && !slot_holds(node_slot(node, lane->index, *next), token))
            return false;
    return true;
}

static void add(run_t *run, lane_t *lane)
{
    const node_t *node = run->node;
    size_t wide = lane->view.areas[SCRATCH].element;
    for (size_t done = 0; done < lane->piece;) {
        stretch_t own = stretch_at(lane, INPUT, lane->shards.own, done);
        for (int sender = 0; sender < node->size; sender++)
            run->sources[sender] =
                sender == node->rank
                    ? own.data
                    : piece_for(run, lane, sender, lane->shards.own) + done * element_of(lane);
        void *sum = lane->trade.sum + done * wide;
        if (own.count)
            reduce_many(&run->reducer, &sum, 1, run->sources, node->size, own.count, 0);
        done += own.count + own.gap;
    }
    lane->trade.sum += lane->piece * wide;
}

static void take(const run_t *run, const lane_t *lane, int shard)
{
    const char *piece = node_slot(run->node, lane->index, carrier_of(lane, shard))->data;
    size_t element = element_of(lane);
    for (size_t done = 0; done < lane->piece;) {
        stretch_t stretch = stretch_at(lane, OUTPUT, shard, done);
        if (stretch.count)
            stage_deliver(run, lane, stretch.data, piece + done * element, stretch.count * element);
        done += stretch.count + stretch.gap;
    }
}

static void collect(run_t *run, lane_t *lane)
{
    const shards_t *shards = &lane->shards;
    const stage_t *stage = lane->stage;
    if (lane->trade.kind == FEED) {
        if (shards->own != NOBODY)
            add(run, lane);
    } else if (stage->pattern != CALL_REDUCE || stage->topology->rank == stage->root_rank) {
        /* Starting at different shards keeps the readers out of each other's way. */
        for (int i = 0; i < shards->count; i++) {
            int shard = shards->first + (stage->first_shard + i) % shards->count;
            if (shard != shards->own)
                take(run, lane, shard);
        }
    }
}

progress_t trade_advance(run_t *run, lane_t *lane)
{
    if (lane->trade.kind == NO_TRADE)
        return FINISHED;
    progress_t progress = STUCK;
    if (lane->trade.arrived < 0) {
        post(run, lane);
        lane->trade.arrived = 0;
        progress = MOVED;
    }
    if (!all_have_posted(run, lane))
        return progress;
    collect(run, lane);
    if (run->node->size > 1)
        node_end_use(run->node, lane->index, false);
    lane->trade.arrived = -1;
    if ((lane->trade.at += lane->piece) == lane->trade.end)
        lane->trade.kind = NO_TRADE;
    return MOVED;
}
