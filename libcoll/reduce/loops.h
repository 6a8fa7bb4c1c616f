/*
 * The kernels, written once and included by each SIMD level. Before it, the level includes vector.h
 * and defines KERNELS, widen, narrow, from_float16, to_float16, any_nan, stream and stream_half.
 */
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/reduce/arithmetic.h"

#include <string.h>

enum {
    PREFETCH_BYTES = 16 * CACHE_LINE, /* about what is in flight between two cores */
    READ_AHEAD_BYTES = 8192,          /* a processor's own prefetching stops at each page's end */
    ALIGN_FROM = 16 * CACHE_LINE,     /* shorter passes lose more by aligning than they gain */
};

/* What a step handles. */
typedef enum {
    STEP_ONE,    /* one element */
    STEP_VECTOR, /* a vector of partial values */
    STEP_PACKED, /* a vector of plain bfloat16 */
} step_t;

#define LOAD_ONE(vector, scalar)          \
    ({                                    \
        scalar one;                       \
        memcpy(&one, source, sizeof one); \
        (vector){one};                    \
    })

INLINE bits_t load_bits(const char *source, size_t bytes)
{
    if (bytes == 1)
        return (bits_t)LOAD_ONE(u8_t, uint8_t);
    if (bytes == 4)
        return LOAD_ONE(u32_t, uint32_t);
    if (bytes == 8)
        return (bits_t)LOAD_ONE(u64_t, uint64_t);
    bits_t value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE bits_t load(coll_dtype_t dtype, const char *array, bool partial, size_t index, size_t lanes)
{
    size_t width = dtype_partial_bytes(dtype);
    if (partial || dtype_bytes(dtype) == width)
        return load_bits(array + index * width, lanes * width);
    const char *source = array + index * 2;
    if (lanes == 1)
        return from_16_bits(dtype, LOAD_ONE(half_t, uint16_t));
    half_t value;
    memcpy(&value, source, sizeof value);
    return from_16_bits(dtype, value);
}

INLINE void store_bits(char *out, bits_t value, size_t bytes, bool streaming)
{
    if (streaming && bytes == sizeof value)
        stream(out, value);
    else
        memcpy(out, &value, bytes);
}

INLINE void store_half(char *out, half_t value, size_t bytes, bool streaming)
{
    if (streaming && bytes == sizeof value)
        stream_half(out, value);
    else
        memcpy(out, &value, bytes);
}

INLINE void store_both(const pass_t *pass, size_t offset, bits_t value, size_t bytes)
{
    store_bits(pass->out + offset, value, bytes, pass->flags & REDUCE_STREAM);
    if (pass->copy)
        store_bits(pass->copy + offset, value, bytes, pass->flags & KERNEL_STREAM_COPY);
}

INLINE size_t out_width(coll_dtype_t dtype, const pass_t *pass)
{
    return pass->flags & REDUCE_FINISH ? dtype_bytes(dtype) : dtype_partial_bytes(dtype);
}

INLINE size_t step_lanes(coll_dtype_t dtype, step_t kind)
{
    if (kind == STEP_ONE)
        return 1;
    return VECTOR_BYTES / (kind == STEP_PACKED ? dtype_bytes(dtype) : dtype_partial_bytes(dtype));
}

/* Loads everything before it stores anything, which is what lets outputs overlap operands. */
INLINE void step(coll_dtype_t dtype, action_t action, step_t kind, const pass_t *pass, size_t index)
{
    if (kind == STEP_PACKED) {
        bits_t a = load_bits(pass->a + index * 2, VECTOR_BYTES);
        bits_t b = load_bits(pass->b + index * 2, VECTOR_BYTES);
        store_both(pass, index * 2, combine_bfloat16(action, a, b, pass->divisor), VECTOR_BYTES);
        return;
    }
    size_t lanes = step_lanes(dtype, kind), width = dtype_partial_bytes(dtype);
    bits_t value = load(dtype, pass->a, pass->flags & REDUCE_A_PARTIAL, index, lanes);
    if (action != ACT_CONVERT)
        value = combine(dtype, action, value,
                        load(dtype, pass->b, pass->flags & REDUCE_B_PARTIAL, index, lanes));
    if ((action == ACT_ADD || action == ACT_CONVERT) && pass->divisor != 1)
        value = divide(dtype, value, pass->divisor, lanes);
    value = canonical(dtype, value);
    if (out_width(dtype, pass) == width) {
        store_both(pass, index * width, value, lanes * width);
        return;
    }
    half_t rounded = to_16_bits(dtype, value);
    store_half(pass->out + index * 2, rounded, lanes * 2, pass->flags & REDUCE_STREAM);
    if (pass->copy)
        store_half(pass->copy + index * 2, rounded, lanes * 2, pass->flags & KERNEL_STREAM_COPY);
}

/* Takes whole steps from `index` while they fit below `end`, and returns where it stopped. */
INLINE size_t steps(coll_dtype_t dtype, action_t action, step_t kind, const pass_t *pass,
                    size_t index, size_t end)
{
    size_t lanes = step_lanes(dtype, kind);
    for (; index + lanes <= end; index += lanes)
        step(dtype, action, kind, pass, index);
    return index;
}

/*
 * Returns how many elements come before the first whole cache line of `out`, and gives up streaming
 * where stores would not be aligned from there on.
 */
INLINE size_t align(pass_t *pass, size_t width)
{
    size_t gap = -(uintptr_t)pass->out % CACHE_LINE;
    if (pass->count * width < ALIGN_FROM || gap % width != 0)
        gap = 0;
    if (((uintptr_t)pass->out + gap) % CACHE_LINE != 0)
        pass->flags &= ~REDUCE_STREAM;
    if (((uintptr_t)pass->copy + gap) % CACHE_LINE != 0)
        pass->flags &= ~KERNEL_STREAM_COPY;
    return gap / width;
}

/*
 * Sums plain values by pairs of cache lines. `pass` has constant flags, so the loop has no tests.
 * `copy` is mostly a line that another core holds: asking for it early, and for writing, saves
 * the second exchange that a read followed by a write would need.
 */
INLINE size_t sum_lines(coll_dtype_t dtype, pass_t pass, unsigned streaming, bool copying,
                        size_t index)
{
    step_t kind = dtype == COLL_BFLOAT16 ? STEP_PACKED : STEP_VECTOR;
    size_t width = dtype_bytes(dtype), stride = (size_t)2 * CACHE_LINE / width;
    pass.flags = REDUCE_FINISH | streaming;
    if (!copying)
        pass.copy = NULL;
    else if (!pass.copy)
        __builtin_unreachable();
    for (; index + stride <= pass.count; index += stride) {
        if (streaming && index + stride + READ_AHEAD_BYTES / width <= pass.count) {
            __builtin_prefetch(pass.b + index * width + READ_AHEAD_BYTES, 0, 2);
            __builtin_prefetch(pass.b + index * width + READ_AHEAD_BYTES + CACHE_LINE, 0, 2);
        }
        if (copying && index + stride + PREFETCH_BYTES / width <= pass.count) {
            __builtin_prefetch(pass.copy + index * width + PREFETCH_BYTES, 1);
            __builtin_prefetch(pass.copy + index * width + PREFETCH_BYTES + CACHE_LINE, 1);
        }
        size_t lanes = step_lanes(dtype, kind);
#pragma GCC unroll 4
        for (size_t i = 0; i < stride; i += lanes)
            step(dtype, ACT_ADD, kind, &pass, index + i);
    }
    return index;
}

/* Gradients are nearly all the traffic, so their sums get a loop for each way of storing. */
INLINE size_t sum_gradients(coll_dtype_t dtype, pass_t pass, size_t index)
{
    if (pass.divisor != 1 || (pass.copy && pass.flags & KERNEL_STREAM_COPY))
        return index;
    if (pass.flags & REDUCE_STREAM)
        return pass.copy ? sum_lines(dtype, pass, REDUCE_STREAM, true, index)
                         : sum_lines(dtype, pass, REDUCE_STREAM, false, index);
    return pass.copy ? sum_lines(dtype, pass, 0, true, index)
                     : sum_lines(dtype, pass, 0, false, index);
}

INLINE void run(coll_dtype_t dtype, action_t action, const pass_t *shared)
{
    pass_t pass = *shared; /* stores cannot alias a local, so it stays in registers */
    size_t index = 0;
    if (pass.count >= step_lanes(dtype, STEP_VECTOR)) {
        index = steps(dtype, action, STEP_ONE, &pass, 0, align(&pass, out_width(dtype, &pass)));
        unsigned widths = pass.flags & (REDUCE_A_PARTIAL | REDUCE_B_PARTIAL | REDUCE_FINISH);
        bool packed = dtype == COLL_BFLOAT16 && action != ACT_CONVERT && widths == REDUCE_FINISH;
        if (action == ACT_ADD && (dtype == COLL_FLOAT32 || packed))
            index = sum_gradients(dtype, pass, index);
        if (packed)
            index = steps(dtype, action, STEP_PACKED, &pass, index, pass.count);
        index = steps(dtype, action, STEP_VECTOR, &pass, index, pass.count);
    }
    steps(dtype, action, STEP_ONE, &pass, index, pass.count);
}

INLINE void copy_ahead(char *out, const char *source, size_t bytes, bool streaming)
{
    size_t done = min_size(bytes, -(uintptr_t)out % CACHE_LINE);
    memcpy(out, source, done);
    for (; done + VECTOR_BYTES <= bytes; done += VECTOR_BYTES) {
        if (done + READ_AHEAD_BYTES < bytes)
            __builtin_prefetch(source + done + READ_AHEAD_BYTES, 0, 2);
        store_bits(out + done, load_bits(source + done, VECTOR_BYTES), VECTOR_BYTES, streaming);
    }
    memcpy(out + done, source + done, bytes - done);
}

static TARGET void stream_copy(char *out, const char *source, size_t bytes)
{
    copy_ahead(out, source, bytes, true);
}

static TARGET void cold_copy(char *out, const char *source, size_t bytes)
{
    copy_ahead(out, source, bytes, false);
}

/* clang-format off */
#define FOR_ACTIONS(X, dtype) \
    X(dtype, ACT_ADD) X(dtype, ACT_MULTIPLY) X(dtype, ACT_MIN) X(dtype, ACT_MAX) X(dtype, ACT_CONVERT)
#define FOR_INTEGER(X, dtype) FOR_ACTIONS(X, dtype) X(dtype, ACT_AND) X(dtype, ACT_OR) X(dtype, ACT_XOR)
#define FOR_KERNELS(X) \
    FOR_INTEGER(X, COLL_INT8) FOR_INTEGER(X, COLL_UINT8) \
    FOR_INTEGER(X, COLL_INT32) FOR_INTEGER(X, COLL_INT64) \
    FOR_ACTIONS(X, COLL_FLOAT16) FOR_ACTIONS(X, COLL_BFLOAT16) \
    FOR_ACTIONS(X, COLL_FLOAT32) FOR_ACTIONS(X, COLL_FLOAT64)
#define DEFINE_KERNEL(dtype, action) \
    static TARGET void dtype##_##action(const pass_t *pass) { run(dtype, action, pass); }
#define LIST_KERNEL(dtype, action) [dtype][action] = dtype##_##action,

FOR_KERNELS(DEFINE_KERNEL)

const kernels_t KERNELS = {{FOR_KERNELS(LIST_KERNEL)}, stream_copy, cold_copy};
/* clang-format on */
