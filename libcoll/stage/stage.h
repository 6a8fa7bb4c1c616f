/* The kinds of stage. Each starts from a zeroed position in its lane, and never blocks. */
#ifndef COLL_STAGE_STAGE_H
#define COLL_STAGE_STAGE_H

#include "libcoll/stage/run.h"

#include <string.h>

progress_t messages_advance(run_t *run, lane_t *lane);
progress_t shards_advance(run_t *run, lane_t *lane);
progress_t exchange_advance(run_t *run, lane_t *lane);
progress_t node_ring_advance(run_t *run, lane_t *lane);
progress_t direct_advance(run_t *run, lane_t *lane);
progress_t counts_advance(run_t *run, lane_t *lane);

/* The lane's step, in parts. The first is false until the peer can be sent to. */
bool messages_post(run_t *run, lane_t *lane);
void messages_complete(run_t *run, lane_t *lane);

/* The registered buffer that a large message lies in. */
region_t *run_region(run_t *run, const char *data, size_t bytes);

/* The others need no cancel: slots are not the user's, and the engine withdraws messages. */
void direct_cancel(run_t *run);

/* Takes over an exchange whose whole block the short cut has posted. */
void exchange_resume(run_t *run, lane_t *lane);

/* A local rank that this exchange still waits for and that runs on this core, or NOBODY. */
int exchange_awaited_mate(const run_t *run, const lane_t *lane);

/* True once every other local rank has published in the lane's current use. */
bool exchange_arrived(run_t *run, lane_t *lane);

/* Produce the lane's piece of the output: from this rank's input, and from run->sources. */
void exchange_keep_own(run_t *run, const lane_t *lane);
void exchange_collect(run_t *run, const lane_t *lane);

/* Once run->buffers is set: the usual way. Only the first local rank proposes the direct stage's.
 */
void ways_reset(run_t *run);
way_t ways_propose_direct(run_t *run);
void ways_choose_for_slots(run_t *run);
void ways_begin_slice(run_t *run, size_t slice);
void ways_take(run_t *run, way_t way);
void ways_record(trial_t *trial);

static inline void ways_start_clock(trial_t *trial)
{
    if (trial->contest && !trial->since)
        trial->since = contest_needs_cost(trial->contest) ? clock_seconds() : -1;
}

/* Over messages, the notices of an uneven all-to-all go through an even one: before it, and after.
 */
void counts_announce(const run_t *run, notice_t *table);
bool counts_agree(run_t *run, const notice_t *table);

static inline char *lane_area(const run_t *run, const lane_t *lane, int area)
{
    return run->pool ? run->pool + (size_t)(area * LANES + lane->index) * AREA_BYTES : NULL;
}

/* An all-to-all has no other use for the carry. */
static inline notice_t *counts_table(const run_t *run)
{
    return (notice_t *)lane_area(run, &(lane_t){.index = 0}, CARRY_AREA);
}

static inline void stage_copy(void *to, const void *from, size_t bytes)
{
    if (bytes && to != from)
        memcpy(to, from, bytes);
}

static inline void stage_fill(const run_t *run, void *slot, const void *from, size_t bytes)
{
    if (run->way == WAY_STREAMED_SLOTS)
        reduce_stream_copy(run->reducer.level, slot, from, bytes);
    else if (run->way == WAY_READ_AHEAD)
        reduce_cold_copy(run->reducer.level, slot, from, bytes);
    else
        stage_copy(slot, from, bytes);
}

/* Only a last stage streams: an earlier one's output is about to be read. */
static inline bool stage_streams(const run_t *run, const lane_t *lane)
{
    return run->streams && lane->stage == &run->plan->stages[run->plan->stage_count - 1];
}

static inline void stage_deliver(const run_t *run, const lane_t *lane, void *to, const void *from,
                                 size_t bytes)
{
    if (to != from && stage_streams(run, lane))
        reduce_stream_copy(run->reducer.level, to, from, bytes);
    else
        stage_copy(to, from, bytes);
}

#endif
