/*
 * Runs one collective: slice k takes lane k mod LANES, and passes through the plan's stages there.
 * A run is all that a stage sees. Nothing here blocks.
 */
#ifndef COLL_STAGE_RUN_H
#define COLL_STAGE_RUN_H

#include "libcoll/reduce/reduce.h"
#include "libcoll/stage/contest.h"
#include "libcoll/stage/shard_view.h"
#include "libcoll/transport/heap.h"
#include "libcoll/transport/ucx.h"

enum { SCRATCH_AREA, LANDING_AREA, CARRY_AREA, AREAS };
#define POOL_BYTES ((size_t)LANES * AREAS * AREA_BYTES)

/* Set in the UCX tags of coll_send and coll_recv, and clear in those of collectives. */
#define USER_TAG (UINT64_C(1) << 63)

typedef enum { STUCK, MOVED, FINISHED } progress_t;

typedef struct {
    int index;
    size_t slice;
    const stage_t *stage; /* NULL when the lane has nothing left to do */
    view_t view;

    /* The stage's position; zero at its start. */
    int round;
    int phase;
    size_t done;  /* elements of each block */
    size_t piece; /* elements of each block in the current use of the slots */
    step_t step;
    transfer_t send, receive;
    shards_t shards;
    int passes; /* those done with this slice */
    struct {
        enum { NO_TRADE, FEED, SPREAD } kind;
        size_t at, end; /* elements of each shard */
        char *sum;      /* where a feed goes on */
        int arrived;    /* local ranks; -1 before this one has posted */
    } trade;            /* of shards with the other local ranks */
    span_t unspread;    /* of the output */
} lane_t;

/* What a rank tells another before an uneven all-to-all. */
typedef struct {
    uint64_t count;   /* that it has for that rank */
    uint64_t most;    /* for any rank */
    uint64_t balance; /* those of all ranks add up to 0 if all counts agree */
} notice_t;

/* How a call in a node may be done; see ways.c. */
typedef enum {
    WAY_USUAL,
    WAY_OTHER_STORES,   /* stream the output where the cache's size says not to, and the reverse */
    WAY_STREAMED_SLOTS, /* hand data over through memory, rather than from cache to cache */
    WAY_READ_AHEAD,     /* fill the slots with a loop that prefetches, rather than with memcpy */
    WAY_PULL,           /* a direct allreduce that stores into no peer's output */
    WAY_SLOTS,          /* treat shared buffers as ordinary ones */
} way_t;

typedef struct {
    contest_t *contest; /* NULL unless this call is in one */
    size_t bytes;
    double since; /* 0 until all ranks have arrived; then -1 if the time is not needed */
    bool by_stints;
} trial_t;

/* The way to the other ranks by messages. */
typedef struct {
    ucx_t *ucx;
    const int *ranks;                         /* the world rank of each rank */
    bool (*connect)(void *context, int peer); /* false until that world rank can be sent to */
    void *context;
    bool pins; /* large messages need a region */
} route_t;

typedef struct {
    /* Set once by the communicator, and borrowed from it. */
    const selector_t *selector;
    node_t *node;
    const heap_t *heap;
    route_t route;
    const void **sources; /* one pointer for each local rank, for a stage's own use */
    void **targets;
    bool logs;

    /* Set before each call. */
    uint64_t stamp;
    char *pool; /* POOL_BYTES, if plans use messages */

    buffers_t call;    /* as it was made */
    buffers_t buffers; /* as the current plan sees it */
    reducer_t reducer;
    bool reduces;
    bool outgrows_cache;
    bool streams;     /* the output bypasses the cache */
    bool heap_in_use; /* equal on all ranks at the same point in the order of calls */

    /* An uneven all-to-all that finds a count other than it expects says so here, and stalls. */
    struct {
        bool found;
        int peer;
        size_t count;
    } dissent;

    const plan_t *plan; /* `prelude` first, if there is one, then `main` */
    bool satisfied;     /* the prelude has done the whole call */
    bool halted;        /* the prelude has found that ranks disagree */
    int busy_lanes;
    lane_t lanes[LANES];
    notice_t notice;     /* this rank's to itself */
    signature_t agreed;  /* an uneven all-to-all's, with the largest count of any rank */
    signature_t planned; /* `main` is kept for the next call with this signature */
    plan_t main, prelude;
    uint64_t traced[32];
    region_t regions[2 + AREAS]; /* the output, the input, and the pool's areas of each kind */

    way_t way;
    bool follows_way; /* of the first local rank, which may change it with each slice */
    trial_t direct, slots;
    contests_t contests;
} run_t;

/* `number` counts the communicator's collectives. What `call` points to must outlive the run. */
void run_start(run_t *run, const buffers_t *call, uint64_t number);
progress_t run_advance(run_t *run);

/* Ends the run. Its transfers, if any are pending, are the caller's to withdraw. */
void run_cancel(run_t *run);

/* After a run, once none of its transfers is pending. */
void run_release(run_t *run);

/* Whether the lane waits for local ranks, rather than only for messages. */
static inline bool lane_is_in_node(const lane_t *lane)
{
    return !lane->stage->algorithm || lane->trade.kind != NO_TRADE;
}

/* How much of the lane's current piece exists in this block. */
static inline size_t lane_piece(const lane_t *lane, place_t place, int block)
{
    size_t length = view_length(&lane->view, place, block);
    return min_size(length - min_size(length, lane->done), lane->piece);
}

#endif
