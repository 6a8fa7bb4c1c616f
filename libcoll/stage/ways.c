/*
 * Which stores are fastest in a node depends on the processor, on how far apart the cores are, and
 * on who else uses the cache. So large calls have several ways, and a contest chooses. All ways
 * give the same bits.
 */
#include "libcoll/stage/stage.h"

/*
 * A call that the cache cannot hold is timed in stints of this many slices. It then follows the
 * machine's changes as they come, and a slow rival costs it little.
 */
enum { STINT_SLICES = 2 * LANES };

/* A rival that takes twice the time costs calls 1.5%. Those of stints take at most 1.4 times. */
enum { CALLS_REST = 64, STINTS_REST = 8 };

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

/* In place, the lines are in the cache already. */
static bool outgrows_cache(const run_t *run)
{
    const buffers_t *buffers = &run->buffers;
    return (buffers->send != buffers->recv || call_traits[buffers->signature->kind].from_root) &&
           bytes_touched(run) > run->node->cache_share;
}

void ways_reset(run_t *run)
{
    run->streams = run->outgrows_cache = outgrows_cache(run);
    run->way = WAY_USUAL;
    run->follows_way = false;
}

/* Below this, streaming might win the call, but the caller would lose more when it reads. */
static bool strains_cache(const run_t *run)
{
    return bytes_touched(run) > run->node->cache_share / 4;
}

static way_t enter(run_t *run, trial_t *trial, unsigned ways, int calls)
{
    const signature_t *signature = run->buffers.signature;
    trial->bytes = signature->count * dtype_bytes(signature->dtype);
    unsigned size_class = (unsigned)__builtin_clzll(trial->bytes | 1);
    unsigned key = (signature->kind + 1U) << 9 | size_class << 3 | trial->by_stints << 2 |
                   (trial == &run->direct) << 1 | run->outgrows_cache;
    trial->contest = contest_find(&run->contests, key, 1 << WAY_USUAL | ways, calls,
                                  trial->by_stints ? STINTS_REST : CALLS_REST);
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
    /* Where the buffers fit in the cache, a way's first call finds them as another left them. */
    int calls = bytes_touched(run) / 4 > run->node->cache_share ? 1 : 2;
    return ways ? enter(run, &run->direct, ways, calls) : WAY_USUAL;
}

static void announce(run_t *run, way_t way)
{
    _Atomic uint32_t *word = &run->node->header->way;
    if (atomic_load_explicit(word, memory_order_relaxed) != way)
        atomic_store_explicit(word, way, memory_order_relaxed);
}

static void follow(run_t *run)
{
    ways_take(run, atomic_load_explicit(&run->node->header->way, memory_order_relaxed));
}

/* One rank's stores change the others' time, so the first local rank chooses for all. */
void ways_choose_for_slots(run_t *run)
{
    if (run->node->size == 1 || run->selector->topology->nodes > 1)
        return;
    if (run->node->rank == 0 && !strains_cache(run)) {
        announce(run, WAY_USUAL);
    } else if (run->node->rank == 0) {
        trial_t *trial = &run->slots;
        trial->by_stints = bytes_touched(run) >= run->node->cache_share &&
                           run->main.slices > 2 * (size_t)STINT_SLICES;
        /* Other fills pay only for an input that is in no cache, and a ring sums in its slots. */
        bool exchanges = run->main.stages[0].kind == STAGE_EXCHANGE;
        unsigned fills =
            trial->by_stints ? 1 << WAY_READ_AHEAD | exchanges << WAY_STREAMED_SLOTS : 0;
        announce(run, enter(run, trial, 1 << WAY_OTHER_STORES | fills, 2));
    }
    /* Another rank may still see the way of the call before, until its next slice. */
    run->follows_way = strains_cache(run);
    if (run->follows_way)
        follow(run);
}

void ways_begin_slice(run_t *run, size_t slice)
{
    trial_t *trial = &run->slots;
    if (trial->contest && trial->by_stints && slice % STINT_SLICES == LANES) {
        double now = clock_seconds();
        if (slice > LANES)
            contest_record(trial->contest, (float)((now - trial->since) / (double)run->main.slice));
        trial->since = now;
        announce(run, contest_way(trial->contest));
    }
    follow(run);
}

void ways_take(run_t *run, way_t way)
{
    run->streams = run->outgrows_cache != (way == WAY_OTHER_STORES);
    run->way = way;
}

void ways_record(trial_t *trial)
{
    if (trial->since && !trial->by_stints) {
        double seconds = trial->since > 0 ? clock_seconds() - trial->since : 0;
        contest_record(trial->contest, (float)(seconds / (double)trial->bytes));
    }
    trial->contest = NULL;
}
