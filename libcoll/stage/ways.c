/*
 * Which stores are fastest in a node depends on the processor, on how far apart the cores are, and
 * on who else uses the cache. So large calls have several ways, and a contest chooses. All ways
 * give the same bits.
 */
#include "libcoll/stage/stage.h"

static size_t bytes_touched(const run_t *run)
{
    const buffers_t *buffers = &run->buffers;
    const signature_t *signature = buffers->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    size_t ranks = (size_t)run->selector->topology->size;
    size_t blocks = traits->output_blocks ? ranks : 1;
    if (buffers->send && buffers->send != buffers->recv)
        blocks += traits->input_blocks ? ranks : 1;
    return signature->count * dtype_bytes(signature->dtype) * blocks;
}

void ways_reset(run_t *run)
{
    const buffers_t *buffers = &run->buffers;
    /* In place, the lines are in the cache already. */
    run->streams =
        (buffers->send != buffers->recv || call_traits[buffers->signature->kind].from_root) &&
        bytes_touched(run) > run->node->cache_share;
    run->streams_slots = false;
}

/* Below this, streaming might win the call, but the caller would lose more when it reads. */
static bool strains_cache(const run_t *run)
{
    return bytes_touched(run) > run->node->cache_share / 4;
}

static way_t enter(run_t *run, trial_t *trial, unsigned ways)
{
    const signature_t *signature = run->buffers.signature;
    trial->bytes = signature->count * dtype_bytes(signature->dtype);
    unsigned size_class = (unsigned)__builtin_clzll(trial->bytes | 1);
    unsigned key =
        (signature->kind + 1U) << 8 | size_class << 2 | (trial == &run->direct) << 1 | run->streams;
    /* Where the buffers fit in the cache, a way's first call finds them as another left them. */
    int calls = bytes_touched(run) / 4 > run->node->cache_share ? 1 : 2;
    trial->contest = contest_find(&run->contests, key, 1 << WAY_USUAL | ways, calls);
    trial->since = 0;
    return contest_way(trial->contest);
}

way_t ways_propose_direct(run_t *run)
{
    const stage_t *ordinary = run->main.stages;
    bool same_order = ordinary->kind != STAGE_NODE_RING || ordinary->shape.size == 2;
    bool pulls = run->buffers.signature->kind == CALL_ALLREDUCE;
    unsigned ways =
        strains_cache(run) << WAY_OTHER_STORES | pulls << WAY_PULL | same_order << WAY_SLOTS;
    return ways ? enter(run, &run->direct, ways) : WAY_USUAL;
}

/* The ranks need not agree on these, though they mostly try them together. */
void ways_choose_for_slots(run_t *run)
{
    if (!strains_cache(run) || run->node->size == 1 || run->selector->topology->nodes > 1)
        return;
    bool fills = run->main.stages[0].kind == STAGE_EXCHANGE;
    ways_take(run, enter(run, &run->slots, 1 << WAY_OTHER_STORES | fills << WAY_STREAMED_SLOTS));
}

void ways_take(run_t *run, way_t way)
{
    run->streams ^= way == WAY_OTHER_STORES;
    run->streams_slots = way == WAY_STREAMED_SLOTS;
}

void ways_record(trial_t *trial)
{
    if (trial->since)
        contest_record(trial->contest,
                       (float)((clock_seconds() - trial->since) / (double)trial->bytes));
    trial->contest = NULL;
}
