/* What all ranks must agree on about a call. */
#ifndef COLL_BASE_SIGNATURE_H
#define COLL_BASE_SIGNATURE_H

#include <coll.h>
#include <stdint.h>

enum { MAX_RANKS = 1 << 16, SIGNATURE_TEXT_BYTES = 160 };

typedef enum {
    CALL_BARRIER,
    CALL_ALLREDUCE,
    CALL_REDUCE,
    CALL_REDUCE_SCATTER,
    CALL_ALLGATHER,
    CALL_ALLTOALL,
    CALL_GATHER,
    CALL_SCATTER,
    CALL_BROADCAST,
    CALL_REDUCE_SCATTERV,
    CALL_ALLGATHERV,
    CALL_ALLTOALLV,
    CALL_SPLIT,     /* runs as an allgather */
    CALL_MEM_ALLOC, /* runs as an allgather */
    CALL_FINALIZE,  /* runs as a barrier */
    CALL_SEND,
    CALL_RECV,
    CALL_RECV_ANY,
    CALL_KINDS
} call_kind_t;

/* Why this rank refused its own call. */
typedef enum {
    REFUSED_NOT,
    REFUSED_TYPE,
    REFUSED_OPERATOR,
    REFUSED_RANK,
    REFUSED_COUNT,
    REFUSED_NULL,
    REFUSED_OVERLAP,
    REFUSED_TAG,
    REFUSED_BITWISE,
    REFUSED_KINDS
} refusal_t;

/* The messages of coll_subgroup have this tag, and this in place of an operator. */
enum { SUBGROUP_TAG = -1, OP_SUBGROUP = 1 };

/* Sixteen bytes without padding. Fields that a call lacks are 0. */
typedef struct {
    uint64_t count; /* the largest, where all ranks give the same uneven counts */
    int32_t root;   /* or the peer of a send or receive, or a hash of uneven counts */
    uint8_t kind, dtype, op, refused;
} signature_t;

/* How a call moves data. */
typedef struct {
    const char *name;
    bool reduces;
    bool from_root;    /* only the root has an input */
    bool to_root;      /* only the root has an output */
    bool input_blocks; /* the input holds one block per rank */
    bool output_blocks;
    bool uneven; /* the blocks differ in length */
} call_traits_t;

extern const call_traits_t call_traits[CALL_KINDS];

static inline size_t dtype_bytes(coll_dtype_t dtype)
{
    static const uint8_t bytes[] = {1, 1, 4, 8, 2, 2, 4, 8};
    return bytes[dtype];
}

/* The size of a partial sum: 16-bit floats accumulate in float32. */
static inline size_t dtype_partial_bytes(coll_dtype_t dtype)
{
    return dtype_bytes(dtype) == 2 ? sizeof(float) : dtype_bytes(dtype);
}

/* Such as "coll_allreduce(count=8, float32, sum)". Safe for any bytes. Returns `text`. */
const char *signature_describe(const signature_t *signature, char text[SIGNATURE_TEXT_BYTES]);

/* What this rank did, if the coll_subgroup of `peer` differs from its own. Returns `text`. */
const char *signature_other_list(int peer, char text[SIGNATURE_TEXT_BYTES]);

#endif
