#include "libcoll/base/error.h"
#include "libcoll/stage/stage.h"

/*
 * A rank that only sends could run ahead without end, past the call log and into its peers'
 * memory. So this often a rooted call that uses messages begins with a barrier.
 */
enum { FENCE_INTERVAL = 64 };

static progress_t (*const advance_stage[])(run_t *, lane_t *) = {
    [STAGE_MESSAGES] = messages_advance,   [STAGE_EXCHANGE] = exchange_advance,
    [STAGE_NODE_RING] = node_ring_advance, [STAGE_DIRECT] = direct_advance,
    [STAGE_COUNTS] = counts_advance,       [STAGE_SHARDS] = shards_advance,
};

static void enter_stage(run_t *run, lane_t *lane, const stage_t *stage)
{
    if (stage->kind != STAGE_COUNTS && stage->kind != STAGE_SHARDS)
        view_slice(&lane->view, &run->buffers, stage, lane->slice * run->plan->slice,
                   run->plan->slice, lane_area(run, lane, SCRATCH_AREA),
                   lane_area(run, lane, CARRY_AREA));
    lane->stage = stage;
    lane->round = lane->phase = 0;
    lane->done = 0;
}

static void start_plan(run_t *run, const plan_t *plan)
{
    run->plan = plan;
    run->busy_lanes = (int)min_size(plan->slices, LANES);
    for (int i = 0; i < run->busy_lanes; i++) {
        run->lanes[i].index = i;
        run->lanes[i].slice = (size_t)i;
        enter_stage(run, &run->lanes[i], plan->stages);
    }
}

/* Says each choice once, as far as a small table remembers. */
static void trace(run_t *run, const plan_t *plan)
{
    const signature_t *signature = run->call.signature;
    uint64_t key = hash_bytes(plan->stages[0].kind, signature, sizeof *signature);
    uint64_t *seen = &run->traced[key % (sizeof run->traced / sizeof *run->traced)];
    if (*seen == key)
        return;
    *seen = key;
    char call[SIGNATURE_TEXT_BYTES], stages[256];
    plan_describe(plan, stages, sizeof stages);
    log_info(run->selector->topology->rank, "%s: %s, in %zu slice%s",
             signature_describe(signature, call), stages, plan->slices,
             plan->slices == 1 ? "" : "s");
}

static inline void plan_main(run_t *run, const signature_t *signature)
{
    if (!run->main.slices || memcmp(&run->planned, signature, sizeof *signature) != 0) {
        select_plan(run->selector, signature, &run->main);
        run->planned = *signature;
    }
    run->buffers = run->call;
    run->buffers.signature = signature;
    if (signature->count == 0)
        run->buffers.uneven = NULL;
    ways_reset(run);
}

static void start_main(run_t *run)
{
    if (run->main.slices > 2 * (size_t)LANES && !run->main.stages[0].algorithm)
        ways_choose_for_slots(run);
    start_plan(run, &run->main);
}

/* No rank knows the largest count yet, on which the plan depends. */
static void start_counts(run_t *run)
{
    static const signature_t notices = {sizeof(notice_t) / sizeof(int64_t), .kind = CALL_ALLTOALL,
                                        .dtype = COLL_INT64};
    run->agreed = *run->call.signature;
    if (select_uses_messages(run->selector)) {
        notice_t *table = counts_table(run);
        counts_announce(run, table);
        run->buffers = (buffers_t){&notices, (char *)table, (char *)table, NULL};
        select_plan(run->selector, &notices, &run->prelude);
    } else if (run->prelude.stages[0].kind != STAGE_COUNTS) {
        select_counts(run->selector, &run->prelude);
    }
    start_plan(run, &run->prelude);
}

void run_start(run_t *run, const buffers_t *call, uint64_t number)
{
    const signature_t *signature = call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    run->call = *call;
    run->reducer.dtype = signature->dtype;
    run->reducer.op = signature->op;
    run->reduces = traits->reduces;
    run->satisfied = false;
    run->heap_in_use |= signature->kind == CALL_MEM_ALLOC;
    if (signature->kind == CALL_ALLTOALLV) {
        start_counts(run);
        return;
    }
    plan_main(run, signature);
    if ((traits->from_root || traits->to_root) && number % FENCE_INTERVAL == 0 &&
        select_uses_messages(run->selector)) {
        select_plan(run->selector, &(signature_t){.kind = CALL_BARRIER}, &run->prelude);
        start_plan(run, &run->prelude);
    } else if (run->heap_in_use && select_direct(run->selector, signature, &run->prelude)) {
        start_plan(run, &run->prelude);
    } else {
        start_main(run);
    }
}

static void leave_stage(run_t *run, lane_t *lane)
{
    ways_start_clock(&run->slots);
    if (lane->stage + 1 < run->plan->stages + run->plan->stage_count) {
        enter_stage(run, lane, lane->stage + 1);
    } else if ((lane->slice += LANES) < run->plan->slices) {
        if (run->follows_way)
            ways_begin_slice(run, lane->slice);
        enter_stage(run, lane, run->plan->stages);
    } else {
        lane->stage = NULL;
        run->busy_lanes--;
    }
}

static progress_t follow_prelude(run_t *run)
{
    if (run->call.signature->kind == CALL_ALLTOALLV) {
        if (run->halted ||
            (select_uses_messages(run->selector) && !counts_agree(run, counts_table(run))))
            return STUCK;
        plan_main(run, &run->agreed);
    }
    start_main(run);
    return MOVED;
}

static void move_to_front(const run_t *run)
{
    size_t count = run->call.uneven->output.counts[run->selector->topology->rank];
    memmove(run->call.uneven->front, run->call.recv, count * dtype_bytes(run->reducer.dtype));
}

progress_t run_advance(run_t *run)
{
    progress_t overall = STUCK;
    for (lane_t *lane = run->lanes; lane < run->lanes + LANES; lane++) {
        progress_t progress = lane->stage ? advance_stage[lane->stage->kind](run, lane) : STUCK;
        if (progress == FINISHED)
            leave_stage(run, lane);
        if (progress != STUCK)
            overall = MOVED;
    }
    if (run->busy_lanes > 0)
        return overall;
    if (run->plan == &run->prelude && !run->satisfied)
        return follow_prelude(run);
    if (run->call.uneven && run->call.uneven->front)
        move_to_front(run);
    if (run->direct.contest)
        ways_record(&run->direct);
    if (run->slots.contest)
        ways_record(&run->slots);
    if (run->logs)
        trace(run, run->plan);
    return FINISHED;
}

void run_cancel(run_t *run)
{
    for (lane_t *lane = run->lanes; lane < run->lanes + LANES; lane++) {
        if (lane->stage && lane->stage->kind == STAGE_DIRECT)
            direct_cancel(run);
        lane->stage = NULL;
        lane->trade.kind = NO_TRADE;
    }
    run->busy_lanes = 0;
    run->direct.contest = run->slots.contest = NULL;
}
