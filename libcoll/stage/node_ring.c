/*
 * The ring of algo/ring.c in shared memory. A block stays in the slot of the rank that first sends
 * it. Each next rank adds its input there, writing to lines that it has just read, and the token's
 * turn says how many have done so. Passing a block on is then only a store to the flag.
 */
#include "libcoll/stage/stage.h"

enum { FILL, FOLLOW };

static slot_t *slot_of(const node_t *node, const lane_t *lane, int block)
{
    return node_slot(node, lane->index, block + 1 < node->size ? block + 1 : 0);
}

static uint64_t token_at(const run_t *run, const lane_t *lane, int turn)
{
    return node_token(run->node, lane->index, run->stamp, turn);
}

/* 16-bit input that will be widened in place starts in the upper half. */
static char *filled_data(const run_t *run, const lane_t *lane, int block)
{
    const view_t *view = &lane->view;
    size_t element = view->areas[INPUT].element;
    bool widens = element == 2 && (run->node->size > 2 || view->areas[OUTPUT].partial);
    return slot_of(run->node, lane, block)->data +
           (widens ? lane_piece(lane, INPUT, block) * element : 0);
}

static bool wants_result(const stage_t *stage)
{
    return stage->pattern == CALL_ALLREDUCE || stage->member == stage->shape.root;
}

static void fill(run_t *run, lane_t *lane, int block)
{
    const view_t *view = &lane->view;
    lane->piece = min_size(view->block - lane->done,
                           run->node->slot_bytes / dtype_partial_bytes(run->reducer.dtype));
    stage_fill(run, filled_data(run, lane, block), view_at(view, INPUT, block, lane->done),
               lane_piece(lane, INPUT, block) * view->areas[INPUT].element);
    slot_publish(run->node, slot_of(run->node, lane, block), token_at(run, lane, 1));
}

static void read_result(run_t *run, const lane_t *lane, int block)
{
    if (wants_result(lane->stage))
        stage_deliver(run, lane, view_at(&lane->view, OUTPUT, block, lane->done),
                      slot_of(run->node, lane, block)->data,
                      lane_piece(lane, INPUT, block) * lane->view.areas[OUTPUT].element);
}

static void add(run_t *run, const lane_t *lane, const step_t *step)
{
    const view_t *view = &lane->view;
    int block = step->into.first;
    slot_t *slot = slot_of(run->node, lane, block);
    bool first = step->sent_from == INPUT, last = step->into.place == OUTPUT;
    bool finishes = last && !view->areas[OUTPUT].partial;
    const char *sum = first ? filled_data(run, lane, block) : slot->data;
    const char *input = view_at(view, INPUT, block, lane->done);
    unsigned flags = (first ? 0 : REDUCE_A_PARTIAL) | (finishes ? REDUCE_FINISH : 0);
    bool one_pass = finishes && wants_result(lane->stage);

    if (one_pass)
        reduce_pair(&run->reducer, view_at(view, OUTPUT, block, lane->done), slot->data, sum, input,
                    lane_piece(lane, INPUT, block),
                    flags | (stage_streams(run, lane) ? REDUCE_STREAM : 0));
    else
        reduce_pair(&run->reducer, slot->data, NULL, sum, input, lane_piece(lane, INPUT, block),
                    flags);
    /* Before publishing: between two ranks, that hands the slot back. */
    if (last && !one_pass)
        read_result(run, lane, block);
    slot_publish(run->node, slot, token_at(run, lane, lane->round + 2));
}

/* One round a call, so that the lanes take turns and the next rank always has work. */
progress_t node_ring_advance(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    step_t *step = &lane->step;
    if (lane->phase == FILL) {
        algo_step(&ring_allreduce, stage->shape, stage->member, lane->round = 0, step);
        fill(run, lane, step->send.first);
        lane->phase = FOLLOW;
        return MOVED;
    }

    int turn = step->action == COMBINE ? lane->round + 1 : stage->shape.size;
    if (!slot_holds(slot_of(run->node, lane, step->into.first), token_at(run, lane, turn)))
        return STUCK;
    if (step->action == COMBINE)
        add(run, lane, step);
    else
        read_result(run, lane, step->into.first);
    if (algo_step(&ring_allreduce, stage->shape, stage->member, ++lane->round, step))
        return MOVED;

    node_end_use(run->node, lane->index, true);
    lane->done += lane->piece;
    lane->phase = FILL;
    return lane->done < lane->view.block ? MOVED : FINISHED;
}
