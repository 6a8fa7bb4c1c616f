/*
 * Reduction kernels. Pure: they touch only their arguments, which need no alignment.
 *
 * Values are either plain (the call's type) or partial (the accumulator's type, see
 * dtype_partial_bytes). Finishing turns partial into plain: it divides for COLL_AVG, rounds once,
 * and makes NaNs canonical. Every operator is then commutative bit for bit, at every SIMD level
 * and whatever rounding or flush-to-zero mode the calling thread has set.
 */
#ifndef COLL_REDUCE_REDUCE_H
#define COLL_REDUCE_REDUCE_H

#include "libcoll/base/settings.h"

typedef struct {
    simd_level_t level;
    coll_dtype_t dtype;
    coll_op_t op;
    int ranks; /* the divisor of COLL_AVG */
} reducer_t;

enum {
    REDUCE_A_PARTIAL = 1,
    REDUCE_B_PARTIAL = 2,
    REDUCE_FINISH = 4, /* the result is plain; without this it is partial */
    REDUCE_STREAM = 8, /* `out` will not be read soon: bypass the cache, and fence */
};

/* The best level that this processor has, up to `cap`. */
simd_level_t reduce_level(simd_level_t cap);

/*
 * out = a op b, or just `a` converted if `b` is NULL. With REDUCE_FINISH the result is also
 * stored to `copy` unless that is NULL, in the same pass and always through the cache.
 *
 * `out` and `copy` may each start at `a` or `b`, unless they are wider than it. A partial `out` may
 * also hold a plain 16-bit `a` in its upper half.
 */
void reduce_pair(const reducer_t *reducer, void *out, void *copy, const void *a, const void *b,
                 size_t count, unsigned flags);

/*
 * Reduces `n` >= 1 plain sources in the reproducible order: with 2^k + r sources the first 2r add
 * in adjacent pairs, and the 2^k values then add as a balanced tree, neighbours first. The result
 * goes to each of `out_count` >= 1 outputs, any of which may be one of the sources if it is
 * finished. Takes REDUCE_FINISH and REDUCE_STREAM, and uses only the stack.
 */
void reduce_many(const reducer_t *reducer, void *const *outs, int out_count,
                 const void *const *sources, int n, size_t count, unsigned flags);

/* memcpy that bypasses the cache where the processor can, and fences. */
void reduce_stream_copy(simd_level_t level, void *out, const void *source, size_t bytes);

/* memcpy that asks early for a source that is in no cache. */
void reduce_cold_copy(simd_level_t level, void *out, const void *source, size_t bytes);

#endif
