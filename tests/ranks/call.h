/* One random collective call: its arguments, its guarded buffers, and its check. */
#ifndef TESTS_RANKS_CALL_H
#define TESTS_RANKS_CALL_H

#include <coll.h>
#include <stdint.h>

typedef enum {
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    ALLGATHER,
    GATHER,
    SCATTER,
    ALLTOALL,
    BROADCAST,
    BARRIER,
    COLLECTIVE_COUNT
} collective_t;

typedef enum { APART, SAME_POINTER, OWN_BLOCK } placement_t;

typedef struct {
    unsigned char *start, *snapshot;
    size_t bytes;
    bool shared;
} region_t;

typedef struct {
    /* The same on all ranks. */
    collective_t collective;
    coll_dtype_t dtype;
    coll_op_t op;
    size_t count;
    int root;
    bool wild; /* the result depends on the order of operations */
    uint64_t data_seed;
    /* This rank's own. */
    bool blocking;
    placement_t placement;
    region_t regions[2];
    unsigned char *send, *recv;    /* what the library is given */
    unsigned char *input, *output; /* where the data lies */
    size_t input_count, output_count;
    coll_request_t *request;
} call_t;

/* How much memory from coll_mem_alloc one call needs. */
size_t call_arena_bytes(size_t max_count);

/* Draws a call and fills its buffers, some of them in `arena`. call_check frees them. */
void call_prepare(call_t *call, uint64_t seed, size_t max_count, unsigned char *arena);
void call_describe(const call_t *call, char *text, size_t capacity);
coll_status_t call_start(call_t *call);

/* Compares the output with the reference, and all other bytes with what they were. */
void call_check(call_t *call);

#endif
