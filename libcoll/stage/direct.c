/*
 * A collective straight on the callers' buffers. The ranks first tell each other where those are;
 * if any is not from coll_mem_alloc, the ordinary plan follows instead. A second exchange ends it,
 * after which no peer touches the buffers.
 *
 * In an allreduce each rank sums one share, into every rank's output. Or, pulling, only into its
 * own, from where the others fetch it after one more exchange.
 */
#include "libcoll/stage/stage.h"

/* Between pieces, other threads get the lock and the deadline sees progress. */
#define PIECE_BYTES MIB

enum { OFFER, AGREE, WORK, SUMMED, FETCH, CLOSE };

typedef struct {
    uint64_t input, output; /* heap offsets, or 0 where peers need none */
    way_t way;              /* the first rank's counts */
} offer_t;

static void publish(run_t *run, const lane_t *lane, offer_t offer)
{
    node_t *node = run->node;
    slot_t *slot = node_slot(node, lane->index, node->rank);
    memcpy(slot->tiny, &offer, sizeof offer);
    slot_publish(node, slot, node_token(node, lane->index, run->stamp, 0));
}

static offer_t own_offer(const run_t *run, const stage_t *stage)
{
    const call_traits_t *traits = &call_traits[stage->pattern];
    size_t bytes = run->buffers.signature->count * dtype_bytes(run->buffers.signature->dtype);
    bool is_root = stage->member == stage->shape.root;
    offer_t offer = {.way = run->way};
    if (traits->from_root ? is_root : !(traits->to_root && is_root))
        offer.input = heap_offset(run->heap, run->buffers.send,
                                  bytes * (traits->input_blocks ? (size_t)stage->shape.size : 1));
    if (stage->pattern == CALL_ALLREDUCE)
        offer.output = heap_offset(run->heap, run->buffers.recv, bytes);
    /* In place, these would overwrite blocks that a peer has yet to read. */
    if (run->buffers.send == run->buffers.recv &&
        (stage->pattern == CALL_ALLTOALL ||
         (stage->pattern == CALL_REDUCE_SCATTER && stage->member != 0)))
        offer.input = HEAP_NOWHERE;
    return offer;
}

static size_t share_start(const lane_t *lane, int member)
{
    size_t total = lane->view.total;
    size_t share = round_up(divide_up(total, (size_t)lane->stage->shape.size), CACHE_LINE);
    return min_size((size_t)member * share, total);
}

/* Points run->sources and run->targets at what this rank reads and writes first. */
static bool accept_offers(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    view_t *view = &lane->view;
    size_t element = view->areas[INPUT].element;
    size_t start = (size_t)stage->member * view->areas[INPUT].stride;
    if (stage->pattern == CALL_ALLREDUCE) {
        size_t first = share_start(lane, stage->member);
        view->block = share_start(lane, stage->member + 1) - first;
        start = first * element;
    }
    for (int member = 0; member < stage->shape.size; member++) {
        offer_t offer;
        /* A peer may already be refilling this rank's own slot. */
        if (member == stage->member)
            offer = own_offer(run, stage);
        else
            memcpy(&offer, node_slot(run->node, lane->index, member)->tiny, sizeof offer);
        if (offer.input == HEAP_NOWHERE || offer.output == HEAP_NOWHERE)
            return false;
        if (member == 0)
            run->way = offer.way;
        run->sources[member] = offer.input ? heap_pointer(run->heap, offer.input) + start : NULL;
        run->targets[member] = offer.output ? heap_pointer(run->heap, offer.output) + start : NULL;
    }
    return true;
}

static void work(run_t *run, lane_t *lane)
{
    int size = lane->stage->shape.size;
    size_t element = lane->view.areas[INPUT].element;
    lane->piece = min_size(lane->view.block - lane->done, PIECE_BYTES / element);
    if (lane->stage->pattern == CALL_ALLREDUCE) {
        bool pulls = run->way == WAY_PULL;
        reduce_many(&run->reducer, run->targets + (pulls ? lane->stage->member : 0),
                    pulls ? 1 : size, run->sources, size, lane->piece,
                    REDUCE_FINISH | (run->streams ? REDUCE_STREAM : 0));
    } else {
        exchange_keep_own(run, lane);
        exchange_collect(run, lane);
    }
    for (int member = 0; member < size; member++) {
        if (run->sources[member])
            run->sources[member] = (const char *)run->sources[member] + lane->piece * element;
        if (run->targets[member])
            run->targets[member] = (char *)run->targets[member] + lane->piece * element;
    }
    lane->done += lane->piece;
}

/* run->targets have stopped at the end of this rank's share. The first share is the longest. */
static bool fetch(run_t *run, lane_t *lane)
{
    int me = lane->stage->member, size = lane->stage->shape.size;
    size_t element = lane->view.areas[OUTPUT].element, most = PIECE_BYTES / element;
    ptrdiff_t stopped = (ptrdiff_t)(share_start(lane, me + 1) * element);
    for (int i = 1; i < size; i++) {
        int peer = (me + i) % size;
        size_t end = share_start(lane, peer + 1);
        size_t first = min_size(share_start(lane, peer) + lane->done, end);
        ptrdiff_t at = (ptrdiff_t)(first * element) - stopped;
        stage_deliver(run, lane, (char *)run->targets[me] + at, (char *)run->targets[peer] + at,
                      min_size(end - first, most) * element);
    }
    lane->done += most;
    return lane->done >= share_start(lane, 1);
}

static bool agree(run_t *run, lane_t *lane)
{
    bool shared = accept_offers(run, lane);
    if (shared) {
        ways_start_clock(&run->direct);
        ways_take(run, run->way);
    }
    return shared && run->way != WAY_SLOTS;
}

static progress_t take_step(run_t *run, lane_t *lane)
{
    node_t *node = run->node;
    bool awaits = lane->phase == AGREE || lane->phase == SUMMED || lane->phase == CLOSE;
    if (awaits && !exchange_arrived(run, lane))
        return STUCK;
    switch (lane->phase) {
    case OFFER:
        run->way = lane->stage->member == 0 ? ways_propose_direct(run) : WAY_USUAL;
        publish(run, lane, own_offer(run, lane->stage));
        break;
    case AGREE:
        run->satisfied = agree(run, lane);
        node_end_use(node, lane->index, false);
        if (!run->satisfied)
            return FINISHED;
        break;
    case WORK:
        work(run, lane);
        if (lane->done < lane->view.block)
            return MOVED;
        publish(run, lane, (offer_t){0});
        lane->phase = run->way == WAY_PULL ? SUMMED : CLOSE;
        return MOVED;
    case SUMMED:
        node_end_use(node, lane->index, false);
        lane->done = 0;
        break;
    case FETCH:
        if (!fetch(run, lane))
            return MOVED;
        publish(run, lane, (offer_t){0});
        break;
    default:
        /* If a rank gave up meanwhile, the result may hold anything: wait for its verdict. */
        if (atomic_load(&node->header->broken))
            return STUCK;
        node_end_use(node, lane->index, false);
        return FINISHED;
    }
    lane->phase++;
    return MOVED;
}

/* A short call would feel each pass through the engine, so only pieces of work end a turn. */
progress_t direct_advance(run_t *run, lane_t *lane)
{
    for (progress_t progress = STUCK;; progress = MOVED) {
        int phase = lane->phase;
        progress_t step = take_step(run, lane);
        if (step != MOVED || lane->phase == phase)
            return step == STUCK ? progress : step;
    }
}

void direct_cancel(run_t *run)
{
    atomic_store(&run->node->header->broken, 1);
}
