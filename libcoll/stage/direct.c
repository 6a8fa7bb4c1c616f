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

static void publish(coll_comm_t *comm, const lane_t *lane, const offer_t *offer)
{
    node_t *node = &comm->node;
    slot_t *slot = node_slot(node, lane->index, node->rank);
    memcpy(slot->tiny, offer, sizeof *offer);
    slot_publish(node, slot, node_token(node, lane->index, comm->run.stamp, 0));
}

static offer_t own_offer(const coll_comm_t *comm, const stage_t *stage)
{
    const run_t *run = &comm->run;
    const call_traits_t *traits = &call_traits[stage->pattern];
    size_t bytes = run->signature->count * dtype_bytes(run->signature->dtype);
    bool is_root = stage->member == stage->shape.root;
    offer_t offer = {0};
    if (traits->from_root ? is_root : !(traits->to_root && is_root))
        offer.input = heap_offset(&comm->heap, run->send,
                                  bytes * (traits->input_blocks ? (size_t)stage->shape.size : 1));
    if (stage->pattern == CALL_ALLREDUCE)
        offer.output = heap_offset(&comm->heap, run->recv, bytes);
    /* In place, these would overwrite blocks that a peer has yet to read. */
    if (run->send == run->recv && (stage->pattern == CALL_ALLTOALL ||
                                   (stage->pattern == CALL_REDUCE_SCATTER && stage->member != 0)))
        offer.input = HEAP_NOWHERE;
    return offer;
}

/* Points comm->sources and comm->targets at what this rank reads and writes first. */
static bool accept_offers(coll_comm_t *comm, lane_t *lane)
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
            offer = own_offer(comm, stage);
        else
            memcpy(&offer, node_slot(&comm->node, lane->index, member)->tiny, sizeof offer);
        if (offer.input == HEAP_NOWHERE || offer.output == HEAP_NOWHERE)
            return false;
        comm->sources[member] = offer.input ? heap_pointer(&comm->heap, offer.input) + start : NULL;
        comm->targets[member] =
            offer.output ? heap_pointer(&comm->heap, offer.output) + start : NULL;
    }
    return true;
}

static void work(coll_comm_t *comm, lane_t *lane)
{
    const run_t *run = &comm->run;
    int size = lane->stage->shape.size;
    size_t element = lane->view.areas[INPUT].element;
    lane->piece = min_size(lane->view.block - lane->done, PIECE_BYTES / element);
    if (lane->stage->pattern == CALL_ALLREDUCE) {
        reduce_many(&run->reducer, comm->targets, size, comm->sources, size, lane->piece,
                    REDUCE_FINISH | (run->streams ? REDUCE_STREAM : 0));
    } else {
        exchange_keep_own(comm, lane);
        exchange_collect(comm, lane);
    }
    for (int member = 0; member < size; member++) {
        if (comm->sources[member])
            comm->sources[member] = (const char *)comm->sources[member] + lane->piece * element;
        if (comm->targets[member])
            comm->targets[member] = (char *)comm->targets[member] + lane->piece * element;
    }
    lane->done += lane->piece;
}

progress_t direct_advance(coll_comm_t *comm, lane_t *lane)
{
    node_t *node = &comm->node;
    if (lane->phase == OFFER) {
        offer_t offer = own_offer(comm, lane->stage);
        publish(comm, lane, &offer);
    } else if (lane->phase == AGREE) {
        if (!exchange_arrived(comm, lane))
            return STUCK;
        comm->run.satisfied = accept_offers(comm, lane);
        node_end_use(node, lane->index, false);
        if (!comm->run.satisfied)
            return FINISHED;
    } else if (lane->phase == WORK) {
        work(comm, lane);
        if (lane->done < lane->view.block)
            return MOVED;
        publish(comm, lane, &(offer_t){0});
    } else {
        /* If a rank gave up meanwhile, the result may hold anything: wait for its verdict. */
        if (!exchange_arrived(comm, lane) || atomic_load(&node->header->broken))
            return STUCK;
        node_end_use(node, lane->index, false);
        return FINISHED;
    }
    lane->phase++;
    return MOVED;
}

void direct_cancel(coll_comm_t *comm)
{
    atomic_store(&comm->node.header->broken, 1);
}
