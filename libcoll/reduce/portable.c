/* Kernels for any processor: the compiler maps their vectors to SSE2, NEON or scalar code. */
#define VECTOR_BYTES 16
#define TARGET
#define KERNELS portable_kernels

#include "libcoll/reduce/vector.h"

#include <string.h>

INLINE u32_t widen(half_t value)
{
    return __builtin_convertvector(value, u32_t);
}

INLINE half_t narrow(u32_t value)
{
    return __builtin_convertvector(value, half_t);
}

INLINE f32_t from_float16(half_t value)
{
    u32_t wide = widen(value);
    u32_t magnitude = (wide & 0x7fff) << 13;
    u32_t rebiased = (u32_t)((f32_t)magnitude * 0x1p112F);
    u32_t not_finite = (u32_t)((i32_t)magnitude >= 0x0f800000) & 0x7f800000;
    return (f32_t)(rebiased | not_finite | (wide & 0x8000) << 16);
}

INLINE half_t to_float16(f32_t value)
{
    u32_t magnitude = (u32_t)value & 0x7fffffff;
    f32_t absolute = (f32_t)magnitude;
    u32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* The last bit of 0.5 weighs as much as that of a subnormal, so the addition rounds. */
    u32_t subnormal = (u32_t)(absolute + 0.5F) - 0x3f000000;
    u32_t not_finite = 0x7c00 | ((u32_t)((i32_t)magnitude > 0x7f800000) & 0x200);
    u32_t finite = CHOOSE(absolute < 0x1p-14F, subnormal, normal);
    return narrow(CHOOSE(absolute < 0x1p16F, finite, not_finite) | ((u32_t)value >> 16 & 0x8000));
}

INLINE bool any_nan(f32_t a, f32_t b)
{
    u64_t nan = (u64_t)((a != a) | (b != b)); // NOLINT(misc-redundant-expression): finds NaNs
    return nan[0] | nan[1];
}

INLINE void stream(char *out, bits_t value)
{
    memcpy(out, &value, sizeof value);
}

INLINE void stream_half(char *out, half_t value)
{
    memcpy(out, &value, sizeof value);
}

#include "libcoll/reduce/loops.h"
