#include "libcoll/stage/stage.h"

/*
 * A rank that only sends could run ahead without end, past the call log and into its peers'
 * memory. So this often a rooted call that uses messages begins with a barrier.
 */
enum { FENCE_INTERVAL = 64 };

static progress_t (*const advance_stage[])(coll_comm_t *, lane_t *) = {
    [STAGE_MESSAGES] = messages_advance,
    [STAGE_EXCHANGE] = exchange_advance,
    [STAGE_NODE_RING] = node_ring_advance,
    [STAGE_DIRECT] = direct_advance,
};

static area_t area_of(const coll_comm_t *comm, const lane_t *lane, buffer_t buffer, size_t first)
{
    const run_t *run = &comm->run;
    coll_dtype_t dtype = run->signature->dtype;
    if (buffer == CARRY)
        return (area_t){lane_area(comm, lane, CARRY_AREA), 0, dtype_partial_bytes(dtype), true};
    const call_traits_t *traits = &call_traits[run->signature->kind];
    char *data = buffer == USER_INPUT ? (char *)run->send : run->recv;
    bool blocks = buffer == USER_INPUT ? traits->input_blocks : traits->output_blocks;
    size_t element = dtype_bytes(dtype);
    return (area_t){data ? data + first * element : NULL,
                    blocks ? run->signature->count * element : 0, element, false};
}

/* With a count per rank, a slice is a chunk of every block. Otherwise the stage cuts it up. */
static void enter_stage(coll_comm_t *comm, lane_t *lane, const stage_t *stage)
{
    const run_t *run = &comm->run;
    view_t *view = &lane->view;
    area_t *input = &view->areas[INPUT], *output = &view->areas[OUTPUT];
    size_t first = lane->slice * run->plan->slice;
    size_t length = min_size(run->plan->slice, run->signature->count - first);
    size_t wide = (run->reduces ? dtype_partial_bytes : dtype_bytes)(run->signature->dtype);

    *input = area_of(comm, lane, stage->input, first);
    *output = area_of(comm, lane, stage->output, first);
    view->block = view->total = length;
    if (input->stride || output->stride) {
        view->total = SIZE_MAX;
    } else if (stage->blocks > 1) {
        view->block = round_up(divide_up(length, (size_t)stage->blocks), CACHE_LINE / wide);
        input->stride = view->block * input->element;
        output->stride = view->block * output->element;
    }
    if (stage->algorithm)
        view->areas[SCRATCH] = (area_t){lane_area(comm, lane, SCRATCH_AREA),
                                        stage->algorithm->neighbours_only ? 0 : view->block * wide,
                                        wide, run->reduces};

    lane->stage = stage;
    lane->round = lane->phase = 0;
    lane->done = 0;
}

static void start_plan(coll_comm_t *comm, const plan_t *plan)
{
    run_t *run = &comm->run;
    run->plan = plan;
    run->busy_lanes = (int)min_size(plan->slices, LANES);
    for (int i = 0; i < run->busy_lanes; i++) {
        run->lanes[i].index = i;
        run->lanes[i].slice = (size_t)i;
        enter_stage(comm, &run->lanes[i], plan->stages);
    }
}

/* Says each choice once, as far as a small table remembers. */
static void trace(coll_comm_t *comm, const plan_t *plan)
{
    run_t *run = &comm->run;
    uint64_t key = hash_bytes(plan->stages[0].kind, run->signature, sizeof *run->signature);
    uint64_t *seen = &run->traced[key % (sizeof run->traced / sizeof *run->traced)];
    if (*seen == key)
        return;
    *seen = key;
    char call[SIGNATURE_TEXT_BYTES], stages[256];
    plan_describe(plan, stages, sizeof stages);
    log_info(comm->topology.rank, "%s: %s, in %zu slice%s",
             signature_describe(run->signature, call), stages, plan->slices,
             plan->slices == 1 ? "" : "s");
}

static bool needs_fence(const coll_comm_t *comm, const call_traits_t *traits)
{
    return (traits->from_root || traits->to_root) && select_uses_messages(&comm->selector) &&
           atomic_load_explicit(&comm->log.started, memory_order_relaxed) % FENCE_INTERVAL == 0;
}

static bool outgrows_cache(const coll_comm_t *comm, const signature_t *signature, const char *send,
                           const char *recv)
{
    const call_traits_t *traits = &call_traits[signature->kind];
    /* In place, the lines are in the cache already. */
    if (send == recv && !traits->from_root)
        return false;
    size_t ranks = (size_t)comm->topology.size, blocks = traits->output_blocks ? ranks : 1;
    if (send && send != recv)
        blocks += traits->input_blocks ? ranks : 1;
    return signature->count * dtype_bytes(signature->dtype) * blocks > comm->node.cache_share;
}

void run_start(coll_comm_t *comm, const signature_t *signature, const char *send, char *recv)
{
    run_t *run = &comm->run;
    const call_traits_t *traits = &call_traits[signature->kind];
    if (!run->plan || memcmp(&run->planned, signature, sizeof *signature) != 0) {
        select_plan(&comm->selector, signature, &run->main);
        run->planned = *signature;
        run->reducer.dtype = signature->dtype;
        run->reducer.op = signature->op;
        run->reduces = traits->reduces;
    }
    run->signature = signature;
    run->send = send;
    run->recv = recv;
    run->satisfied = false;
    run->streams = outgrows_cache(comm, signature, send, recv);
    comm->heap_in_use |= signature->kind == CALL_MEM_ALLOC;

    if (needs_fence(comm, traits)) {
        select_plan(&comm->selector, &(signature_t){.kind = CALL_BARRIER}, &run->prelude);
        start_plan(comm, &run->prelude);
    } else if (comm->heap_in_use && select_direct(&comm->selector, signature, &run->prelude)) {
        start_plan(comm, &run->prelude);
    } else {
        start_plan(comm, &run->main);
    }
}

static void leave_stage(coll_comm_t *comm, lane_t *lane)
{
    run_t *run = &comm->run;
    if (lane->stage + 1 < run->plan->stages + run->plan->stage_count) {
        enter_stage(comm, lane, lane->stage + 1);
    } else if ((lane->slice += LANES) < run->plan->slices) {
        enter_stage(comm, lane, run->plan->stages);
    } else {
        lane->stage = NULL;
        run->busy_lanes--;
    }
}

progress_t run_advance(coll_comm_t *comm)
{
    run_t *run = &comm->run;
    progress_t overall = STUCK;
    for (lane_t *lane = run->lanes; lane < run->lanes + LANES; lane++) {
        progress_t progress = lane->stage ? advance_stage[lane->stage->kind](comm, lane) : STUCK;
        if (progress == FINISHED)
            leave_stage(comm, lane);
        if (progress != STUCK)
            overall = MOVED;
    }
    if (run->busy_lanes > 0)
        return overall;
    if (run->plan == &run->prelude && !run->satisfied) {
        start_plan(comm, &run->main);
        return MOVED;
    }
    if (comm->settings.log)
        trace(comm, run->plan);
    return FINISHED;
}

void run_cancel(coll_comm_t *comm)
{
    for (lane_t *lane = comm->run.lanes; lane < comm->run.lanes + LANES; lane++) {
        if (lane->stage && lane->stage->kind == STAGE_DIRECT)
            direct_cancel(comm);
        lane->stage = NULL;
    }
    comm->run.busy_lanes = 0;
}
