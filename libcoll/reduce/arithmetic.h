/* The operators on one vector. `dtype` and `action` are constants, so each switch compiles away. */
#ifndef COLL_REDUCE_ARITHMETIC_H
#define COLL_REDUCE_ARITHMETIC_H

#include "libcoll/reduce/kernel.h"
#include "libcoll/reduce/vector.h"

/* Integers use their unsigned type, which wraps. */
#define ADD_OR_MULTIPLY(type) (bits_t)(action == ACT_ADD ? (type)a + (type)b : (type)a * (type)b)

#define INTEGER_EXTREME(type) \
    (action == ACT_MIN ? CHOOSE((type)a < (type)b, a, b) : CHOOSE((type)a > (type)b, a, b))

/* Where neither is less, the OR of both keeps a NaN and prefers -0. */
#define FLOAT_MIN(type) ((a & ~(bits_t)((type)b < (type)a)) | (b & ~(bits_t)((type)a < (type)b)))

INLINE bits_t add_or_multiply(coll_dtype_t dtype, action_t action, bits_t a, bits_t b)
{
    switch (dtype) {
    case COLL_INT8:
    case COLL_UINT8:
        return ADD_OR_MULTIPLY(u8_t);
    case COLL_INT32:
        return ADD_OR_MULTIPLY(u32_t);
    case COLL_INT64:
        return ADD_OR_MULTIPLY(u64_t);
    case COLL_FLOAT64:
        return ADD_OR_MULTIPLY(f64_t);
    default:
        return ADD_OR_MULTIPLY(f32_t);
    }
}

INLINE bits_t float_extreme(coll_dtype_t dtype, action_t action, bits_t a, bits_t b)
{
    /* max(a, b) is -min(-a, -b). */
    bits_t sign =
        (bits_t)((u64_t){0} + (dtype == COLL_FLOAT64 ? 0x8000000000000000 : 0x8000000080000000));
    bits_t flip = action == ACT_MAX ? sign : (bits_t){0};
    a ^= flip;
    b ^= flip;
    return flip ^ (dtype == COLL_FLOAT64 ? FLOAT_MIN(f64_t) : FLOAT_MIN(f32_t));
}

INLINE bits_t combine(coll_dtype_t dtype, action_t action, bits_t a, bits_t b)
{
    if (action == ACT_ADD || action == ACT_MULTIPLY)
        return add_or_multiply(dtype, action, a, b);
    if (action == ACT_AND || action == ACT_OR || action == ACT_XOR)
        return action == ACT_AND ? a & b : action == ACT_OR ? a | b : a ^ b;
    switch (dtype) {
    case COLL_INT8:
        return INTEGER_EXTREME(i8_t);
    case COLL_UINT8:
        return INTEGER_EXTREME(u8_t);
    case COLL_INT32:
        return INTEGER_EXTREME(i32_t);
    case COLL_INT64:
        return INTEGER_EXTREME(i64_t);
    default:
        return float_extreme(dtype, action, a, b);
    }
}

/* No processor divides integer vectors, so only the lanes in use are paid for. */
#define DIVIDE_LANES(type)                                                  \
    ({                                                                      \
        type quotient = (type)value;                                        \
        for (size_t i = 0; i < lanes; i++)                                  \
            quotient[i] = (__typeof__(quotient[0]))(quotient[i] / divisor); \
        (bits_t) quotient;                                                  \
    })

INLINE bits_t divide(coll_dtype_t dtype, bits_t value, int divisor, size_t lanes)
{
    switch (dtype) {
    case COLL_INT8:
        return DIVIDE_LANES(i8_t);
    case COLL_UINT8:
        return DIVIDE_LANES(u8_t);
    case COLL_INT32:
        return DIVIDE_LANES(i32_t);
    case COLL_INT64:
        return DIVIDE_LANES(i64_t);
    case COLL_FLOAT64:
        return (bits_t)((f64_t)value / (double)divisor);
    default:
        return (bits_t)((f32_t)value / (float)divisor);
    }
}

/* Processors keep the payload of whichever NaN came first, and differ in the sign of new ones. */
INLINE bits_t canonical(coll_dtype_t dtype, bits_t value)
{
    // NOLINTBEGIN(misc-redundant-expression): only a NaN differs from itself
    if (dtype == COLL_FLOAT64)
        return CHOOSE((f64_t)value != (f64_t)value, (u64_t){0} + 0x7ff8000000000000, value);
    if (dtype >= COLL_FLOAT16)
        return CHOOSE((f32_t)value != (f32_t)value, (u32_t){0} + 0x7fc00000, value);
    // NOLINTEND(misc-redundant-expression)
    return value;
}

INLINE bits_t from_16_bits(coll_dtype_t dtype, half_t value)
{
    return dtype == COLL_FLOAT16 ? (bits_t)from_float16(value) : widen(value) << 16;
}

/* NaNs must be canonical, or rounding could carry them into the sign. */
INLINE half_t to_16_bits(coll_dtype_t dtype, bits_t value)
{
    if (dtype == COLL_FLOAT16)
        return to_float16((f32_t)value);
    return narrow((value + 0x7fff + (value >> 16 & 1)) >> 16);
}

/*
 * From plain bfloat16 to plain bfloat16 with no shuffle: even and odd elements widen where they
 * lie, and are rounded together.
 */
INLINE bits_t combine_bfloat16(action_t action, bits_t a, bits_t b, int divisor)
{
    const uint32_t high = 0xffff0000;
    bits_t even = combine(COLL_FLOAT32, action, a << 16, b << 16);
    bits_t odd = combine(COLL_FLOAT32, action, a & high, b & high);
    if (divisor != 1) {
        even = divide(COLL_FLOAT32, even, divisor, 0);
        odd = divide(COLL_FLOAT32, odd, divisor, 0);
    }
    if (__builtin_expect(any_nan((f32_t)even, (f32_t)odd), false)) {
        even = canonical(COLL_FLOAT32, even);
        odd = canonical(COLL_FLOAT32, odd);
    }
    u16_t kept = (u16_t)(even >> 16 | (odd & high));
    u16_t dropped = (u16_t)((even & ~high) | odd << 16);
    return (bits_t)(kept - (u16_t)((dropped | (kept & 1)) > 0x8000));
}

#endif
