/*
 * Any collective within a node: each rank posts what the others need in its slot, and reads what
 * it needs from theirs. Sums follow the reproducible order.
 */
#include "libcoll/stage/stage.h"

#include <sched.h>

enum { POST, WAIT };

static bool contributes(const stage_t *stage, int member)
{
    return !call_traits[stage->pattern].from_root || member == stage->shape.root;
}

static bool receives(const stage_t *stage, int member)
{
    return !call_traits[stage->pattern].to_root || member == stage->shape.root;
}

/* The block that passes from `sender` to `receiver`, in both the input and the output. */
static int block_between(const stage_t *stage, int sender, int receiver, place_t place)
{
    const call_traits_t *traits = &call_traits[stage->pattern];
    if (traits->input_blocks && (place == INPUT || !traits->output_blocks))
        return receiver;
    return traits->output_blocks ? sender : 0;
}

static const char *own_input(const lane_t *lane, int receiver)
{
    int block = block_between(lane->stage, lane->stage->member, receiver, INPUT);
    return view_at(&lane->view, INPUT, block, lane->done);
}

static void deliver(const run_t *run, const lane_t *lane, int sender, const void *data)
{
    int block = block_between(lane->stage, sender, lane->stage->member, OUTPUT);
    stage_deliver(run, lane, view_at(&lane->view, OUTPUT, block, lane->done), data,
                  lane_piece(lane, OUTPUT, block) * lane->view.areas[OUTPUT].element);
}

void exchange_keep_own(run_t *run, const lane_t *lane)
{
    const stage_t *stage = lane->stage;
    if (!call_traits[stage->pattern].reduces && contributes(stage, stage->member) &&
        receives(stage, stage->member))
        deliver(run, lane, stage->member, own_input(lane, stage->member));
}

void exchange_collect(run_t *run, const lane_t *lane)
{
    const stage_t *stage = lane->stage;
    int me = stage->member, size = stage->shape.size;
    if (!receives(stage, me))
        return;
    if (call_traits[stage->pattern].reduces) {
        int block = block_between(stage, me, me, OUTPUT);
        void *output = view_at(&lane->view, OUTPUT, block, lane->done);
        unsigned flags = (lane->view.areas[OUTPUT].partial ? 0 : REDUCE_FINISH) |
                         (stage_streams(run, lane) ? REDUCE_STREAM : 0);
        run->sources[me] = own_input(lane, me);
        reduce_many(&run->reducer, &output, 1, run->sources, size, lane_piece(lane, OUTPUT, block),
                    flags);
        return;
    }
    /* Starting at the next rank keeps the readers out of each other's way. */
    for (int i = 1; i < size; i++) {
        int sender = me + i < size ? me + i : me + i - size;
        if (contributes(stage, sender))
            deliver(run, lane, sender, run->sources[sender]);
    }
}

static size_t pieces_per_slot(const stage_t *stage)
{
    return call_traits[stage->pattern].input_blocks ? (size_t)stage->shape.size - 1 : 1;
}

static char *posted_for(const run_t *run, const lane_t *lane, int sender, int receiver)
{
    return slot_piece(node_slot(run->node, lane->index, sender), pieces_per_slot(lane->stage),
                      lane->piece * lane->view.areas[INPUT].element, sender, receiver);
}

static void post(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    node_t *node = run->node;
    int me = stage->member, size = stage->shape.size;
    size_t element = lane->view.areas[INPUT].element, pieces = pieces_per_slot(stage);
    lane->piece = lane->view.block - lane->done;
    if (size == 1)
        return;
    if (lane->piece * element * pieces > node->slot_bytes)
        lane->piece = node->slot_bytes / pieces / element;

    bool has_readers = !call_traits[stage->pattern].to_root || me != stage->shape.root;
    for (int i = 1; lane->piece && has_readers && contributes(stage, me) && i <= (int)pieces; i++) {
        int receiver = me + i < size ? me + i : me + i - size;
        size_t bytes = lane_piece(lane, INPUT, block_between(stage, me, receiver, INPUT)) * element;
        stage_fill(run, posted_for(run, lane, me, receiver), own_input(lane, receiver), bytes);
    }
    slot_publish(node, node_slot(node, lane->index, me),
                 node_token(node, lane->index, run->stamp, 0));
}

bool exchange_arrived(run_t *run, lane_t *lane)
{
    const node_t *node = run->node;
    uint64_t token = node_token(node, lane->index, run->stamp, 0);
    for (; lane->round < node->size; lane->round++)
        if (lane->round != node->rank &&
            !slot_holds(node_slot(node, lane->index, lane->round), token))
            return false;
    lane->round = 0;
    return true;
}

int exchange_awaited_mate(const run_t *run, const lane_t *lane)
{
    const node_t *node = run->node;
    _Atomic int16_t *cpus = node->header->cpus, *own = &cpus[node->rank % NODE_CPU_HINTS];
    int16_t cpu = (int16_t)sched_getcpu();
    if (atomic_load_explicit(own, memory_order_relaxed) != cpu)
        atomic_store_explicit(own, cpu, memory_order_relaxed);
    uint64_t token = node_token(node, lane->index, run->stamp, 0);
    for (int peer = lane->round; peer < node->size; peer++)
        if (peer != node->rank &&
            atomic_load_explicit(&cpus[peer % NODE_CPU_HINTS], memory_order_relaxed) == cpu &&
            !slot_holds(node_slot(node, lane->index, peer), token))
            return peer;
    return NOBODY;
}

void exchange_resume(run_t *run, lane_t *lane)
{
    lane->piece = lane->view.block;
    lane->phase = WAIT;
    if (lane->piece)
        exchange_keep_own(run, lane);
}

progress_t exchange_advance(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    progress_t progress = STUCK;
    if (lane->phase == POST) {
        post(run, lane);
        if (lane->piece)
            exchange_keep_own(run, lane);
        lane->phase = WAIT;
        progress = MOVED;
    }
    if (!exchange_arrived(run, lane))
        return progress;
    if (lane->piece) {
        for (int sender = 0; sender < stage->shape.size; sender++)
            if (sender != stage->member)
                run->sources[sender] = posted_for(run, lane, sender, stage->member);
        exchange_collect(run, lane);
    }
    node_end_use(run->node, lane->index, false);
    lane->done += lane->piece;
    lane->phase = POST;
    return lane->done < lane->view.block ? MOVED : FINISHED;
}
