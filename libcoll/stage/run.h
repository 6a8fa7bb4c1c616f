/*
 * Runs one collective: slice k takes lane k mod LANES, and passes through the plan's stages there.
 * Nothing here blocks.
 */
#ifndef COLL_STAGE_RUN_H
#define COLL_STAGE_RUN_H

#include "libcoll/reduce/reduce.h"
#include "libcoll/select/select.h"
#include "libcoll/transport/ucx.h"

typedef enum { STUCK, MOVED, FINISHED } progress_t;

typedef struct {
    char *data;
    size_t stride; /* bytes between blocks; 0 where there is only one */
    size_t element;
    bool partial;
} area_t;

/* One slice of the buffers, as a stage sees it. */
typedef struct {
    area_t areas[PLACES];
    size_t block, total; /* elements; the last blocks may be short or empty */
} view_t;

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
} lane_t;

typedef struct {
    const signature_t *signature;
    const char *send;
    char *recv;
    uint64_t stamp;
    reducer_t reducer;
    bool reduces;
    bool streams; /* the output is too large to keep in the cache */

    const plan_t *plan; /* `prelude` first, if there is one, then `main` */
    bool satisfied;     /* the prelude has done the whole call */
    int busy_lanes;
    lane_t lanes[LANES];
    signature_t planned; /* `main` is kept for the next call with this signature */
    plan_t main, prelude;
    uint64_t traced[32];
} run_t;

void run_start(coll_comm_t *comm, const signature_t *signature, const char *send, char *recv);
progress_t run_advance(coll_comm_t *comm);
void run_cancel(coll_comm_t *comm);

static inline char *view_at(const view_t *view, place_t place, int block, size_t element)
{
    const area_t *area = &view->areas[place];
    /* An unused buffer may be NULL, on which even adding 0 is undefined. */
    return area->data ? area->data + (size_t)block * area->stride + element * area->element : NULL;
}

static inline size_t view_elements(const view_t *view, int first, int count)
{
    return min_size((size_t)(first + count) * view->block, view->total) -
           min_size((size_t)first * view->block, view->total);
}

/* How much of the lane's current piece exists in this block. */
static inline size_t lane_piece(const lane_t *lane, int block)
{
    size_t length = view_elements(&lane->view, block, 1);
    return min_size(length - min_size(length, lane->done), lane->piece);
}

#endif
