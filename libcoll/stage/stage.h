/* The kinds of stage. Each starts from a zeroed position in its lane, and never blocks. */
#ifndef COLL_STAGE_STAGE_H
#define COLL_STAGE_STAGE_H

#include "libcoll/engine/comm.h"

progress_t messages_advance(coll_comm_t *comm, lane_t *lane);
progress_t exchange_advance(coll_comm_t *comm, lane_t *lane);
progress_t node_ring_advance(coll_comm_t *comm, lane_t *lane);
progress_t direct_advance(coll_comm_t *comm, lane_t *lane);

/* The others need no cancel: slots are not the user's, and messages end with the worker. */
void direct_cancel(coll_comm_t *comm);

/* Takes over an exchange whose whole block the short cut has posted. */
void exchange_resume(coll_comm_t *comm, lane_t *lane);

/* True if the ranks that this exchange still waits for all run on other cores. */
bool exchange_waits_elsewhere(coll_comm_t *comm, const lane_t *lane);

/* True once every other local rank has published in the lane's current use. */
bool exchange_arrived(coll_comm_t *comm, lane_t *lane);

/* Produce the lane's piece of the output: from this rank's input, and from comm->sources. */
void exchange_keep_own(coll_comm_t *comm, const lane_t *lane);
void exchange_collect(coll_comm_t *comm, const lane_t *lane);

enum { SCRATCH_AREA, LANDING_AREA, CARRY_AREA };

static inline char *lane_area(const coll_comm_t *comm, const lane_t *lane, int area)
{
    return comm->pool + (size_t)(area * LANES + lane->index) * AREA_BYTES;
}

static inline void stage_copy(void *to, const void *from, size_t bytes)
{
    if (bytes && to != from)
        memcpy(to, from, bytes);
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
