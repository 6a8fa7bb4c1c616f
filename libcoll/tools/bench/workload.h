/* Timed and checked collective calls, the same for libcoll and for its peers. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "libcoll/tools/bench/pattern.h"

typedef enum {
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    ALLGATHER,
    ALLTOALL,
    GATHER,
    SCATTER,
    BROADCAST,
    SENDRECV, /* to the next rank, from the previous */
    BARRIER,
    COLLECTIVES
} collective_t;

typedef struct {
    const char *name;
    bool reduces, from_root, to_root;
    bool input_blocks, output_blocks; /* that side holds `count` elements for each rank */
} shape_t;

extern const shape_t shapes[COLLECTIVES];

typedef struct {
    void *send, *recv;
    size_t count;
    collective_t collective;
    coll_dtype_t dtype;
    coll_op_t op;
    int root;
    bool uneven; /* the blocks that belong to the last rank are only half full */
    bool splits; /* a split takes the barrier's place */
} call_t;

static inline size_t call_block_count(const call_t *call, int owner, int ranks)
{
    return call->uneven && owner == ranks - 1 ? call->count - call->count / 2 : call->count;
}

/* A library under test. Its functions end the program if they fail. */
typedef struct {
    int rank, size;
    void (*call)(const call_t *call);
    void *(*allocate)(size_t bytes); /* collective: the memory that the library likes best */
    void (*release)(void *memory);
} library_t;

enum { EACH_ROOT_IN_TURN = -1 };

typedef struct {
    call_t call; /* its buffers must both hold workload_bytes */
    bool in_place;
    long warmups, iterations;
} workload_t;

/* Seconds on CLOCK_MONOTONIC. */
typedef struct {
    double start, end;
} interval_t;

/* The size of the larger side, which is what nccl-tests calls the size. */
size_t workload_bytes(const call_t *call, int ranks);

/*
 * Makes the calls, with new inputs for each, and returns the timed intervals, which the caller
 * frees. Small calls run back to back in one interval; large ones have one each, between barriers.
 * Unless `wrong` is NULL, it receives the number of wrong elements in this rank's last result.
 */
interval_t *workload_run(const library_t *library, const workload_t *workload, size_t *intervals,
                         int64_t *wrong);

/* Page-aligned memory from the heap, for the caller to free. Ends the program if there is none. */
void *ordinary_memory(size_t bytes);

#endif
