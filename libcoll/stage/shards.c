/*
 * An algorithm between nodes, run side by side by the carriers of several shards. All local ranks
 * follow its steps, to trade what those read and write. A ring trades each block as it comes to it,
 * so its messages need not shrink as nodes are added. Others trade all before, and all after.
 */
#include "libcoll/stage/trade.h"

enum { START, OPEN, BEGIN, SEND, SPREAD_LAST, WAIT, CLOSE };

static span_t all_blocks(const lane_t *lane, place_t place)
{
    const call_traits_t *traits = &call_traits[lane->stage->pattern];
    bool by_node = traits->input_blocks || traits->output_blocks;
    return (span_t){place, 0, by_node ? lane->stage->shape.size : lane->stage->blocks};
}

/* A reduce-scatter's carriers keep their results, and a broadcast's root has served its node. */
static bool spreads(const stage_t *stage)
{
    if (stage->pattern == CALL_REDUCE || stage->pattern == CALL_BROADCAST)
        return (stage->member == stage->shape.root) == (stage->pattern == CALL_REDUCE);
    return stage->pattern != CALL_REDUCE_SCATTER;
}

/* Blocks that belong to ranks take every pass. Otherwise the lanes share out the passes. */
static int passes_of(const lane_t *lane)
{
    return lane->shards.slice.total == SIZE_MAX ? lane->stage->passes : 1;
}

static void open_pass(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    const call_traits_t *traits = &call_traits[stage->pattern];
    int pass = traits->input_blocks || traits->output_blocks ? stage->first_pass + lane->passes
                                                             : lane->index;
    char *carry = lane_area(run, lane, CARRY_AREA);
    shards_cut(&lane->shards, &lane->view, &run->buffers, stage, lane->slice * run->plan->slice,
               run->plan->slice, pass % stage->passes, lane_area(run, lane, SCRATCH_AREA), carry);
    lane->round = 0;
    lane->unspread = (span_t){OUTPUT, 0, 0};
    if (stage_trickles(stage))
        return;
    lane->unspread = all_blocks(lane, OUTPUT);
    if (traits->reduces)
        trade_feed(lane, all_blocks(lane, INPUT), carry);
}

static void spread(lane_t *lane)
{
    if (lane->unspread.count && spreads(lane->stage))
        trade_spread(lane, lane->unspread);
    lane->unspread.count = 0;
}

static bool begin_step(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    step_t *step = &lane->step;
    if (!algo_step(stage->algorithm, stage->shape, stage->member, lane->round++, step))
        return false;
    /* The carry has room for one block, which the sum needs. */
    if (stage_trickles(stage) && run->reduces && step->to != NOBODY && step->send.place == INPUT) {
        trade_feed(lane, step->send, lane_area(run, lane, SCRATCH_AREA));
        step->send.place = SCRATCH;
    }
    return true;
}

/* The step's message is under way while its node sums. */
static bool post_step(run_t *run, lane_t *lane)
{
    if (stage_trickles(lane->stage) && lane->step.action == COMBINE)
        trade_feed(lane, lane->step.with, lane_area(run, lane, CARRY_AREA));
    if (lane->shards.own == NOBODY || messages_post(run, lane))
        return true;
    lane->trade.kind = NO_TRADE;
    return false;
}

static void complete_step(run_t *run, lane_t *lane)
{
    const step_t *step = &lane->step;
    if (lane->shards.own != NOBODY)
        messages_complete(run, lane);
    if (stage_trickles(lane->stage) && step->action != NOTHING && step->into.place == OUTPUT)
        lane->unspread = step->into;
}

/* False if the lane must wait. */
static bool take_turn(run_t *run, lane_t *lane)
{
    switch (lane->phase) {
    case OPEN:
        open_pass(run, lane);
        break;
    case BEGIN:
        if (begin_step(run, lane))
            break;
        spread(lane);
        lane->phase = ++lane->passes < passes_of(lane) ? OPEN : CLOSE;
        return true;
    case SEND:
        if (!post_step(run, lane))
            return false;
        break;
    case SPREAD_LAST:
        if (stage_trickles(lane->stage))
            spread(lane);
        break;
    case WAIT:
        if (lane->send.pending || lane->receive.pending)
            return false;
        complete_step(run, lane);
        lane->phase = BEGIN;
        return true;
    default:
        lane->passes = 0;
    }
    lane->phase++;
    return true;
}

progress_t shards_advance(run_t *run, lane_t *lane)
{
    for (progress_t progress = STUCK;; progress = MOVED) {
        progress_t trade = trade_advance(run, lane);
        /* One piece of a trade at a time, so that the lanes take turns. */
        if (trade != FINISHED)
            return trade == STUCK ? progress : MOVED;
        if (lane->phase == CLOSE)
            return FINISHED;
        if (!take_turn(run, lane))
            return progress;
    }
}
