/*
 * A collective straight on the callers' buffers. The ranks first tell each other where those are;
 * if any is not from coll_mem_alloc, the ordinary plan follows instead. A second exchange ends it,
 * after which no peer touches the buffers.
 */
#include "libcoll/stage/stage.h"

/* Between pieces, other threads get the lock and the deadline sees progress. */
#define PIECE_BYTES MIB

enum { OFFER, AGREE, WORK, CLOSE };

typedef struct {
    uint64_t input, output; /* heap offsets, or 0 where peers need none */
} offer_t;

static void publish(run_t *run, const lane_t *lane, const offer_t *offer)
{
    node_t *node = run->node;
    slot_t *slot = node_slot(node, lane->index, node->rank);
    memcpy(slot->tiny, offer, sizeof *offer);
    slot_publish(node, slot, node_token(node, lane->index, run->stamp, 0));
}

static offer_t own_offer(const run_t *run, const stage_t *stage)
{
    const call_traits_t *traits = &call_traits[stage->pattern];
    size_t bytes = run->buffers.signature->count * dtype_bytes(run->buffers.signature->dtype);
    bool is_root = stage->member == stage->shape.root;
    offer_t offer = {0};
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

/* Points run->sources and run->targets at what this rank reads and writes first. */
static bool accept_offers(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    view_t *view = &lane->view;
    size_t element = view->areas[INPUT].element;
    size_t start = (size_t)stage->member * view->areas[INPUT].stride;
    if (stage->pattern == CALL_ALLREDUCE) {
        /* Each rank sums one share, into every rank's output. */
        size_t share = round_up(divide_up(view->total, (size_t)stage->shape.size), CACHE_LINE);
        size_t first = min_size((size_t)stage->member * share, view->total);
        view->block = min_size(share, view->total - first);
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
        reduce_many(&run->reducer, run->targets, size, run->sources, size, lane->piece,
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

progress_t direct_advance(run_t *run, lane_t *lane)
{
    node_t *node = run->node;
    if (lane->phase == OFFER) {
        offer_t offer = own_offer(run, lane->stage);
        publish(run, lane, &offer);
    } else if (lane->phase == AGREE) {
        if (!exchange_arrived(run, lane))
            return STUCK;
        run->satisfied = accept_offers(run, lane);
        node_end_use(node, lane->index, false);
        if (!run->satisfied)
            return FINISHED;
    } else if (lane->phase == WORK) {
        work(run, lane);
        if (lane->done < lane->view.block)
            return MOVED;
        publish(run, lane, &(offer_t){0});
    } else {
        /* If a rank gave up meanwhile, the result may hold anything: wait for its verdict. */
        if (!exchange_arrived(run, lane) || atomic_load(&node->header->broken))
            return STUCK;
        node_end_use(node, lane->index, false);
        return FINISHED;
    }
    lane->phase++;
    return MOVED;
}

void direct_cancel(run_t *run)
{
    atomic_store(&run->node->header->broken, 1);
}
