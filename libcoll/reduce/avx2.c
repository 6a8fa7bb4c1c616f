/* Kernels for AVX2 with F16C. */
#include "libcoll/reduce/kernel.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c,prfchw")))
#define KERNELS avx2_kernels

#include "libcoll/reduce/vector.h"

#include <immintrin.h>

INLINE u32_t widen(half_t value)
{
    return (u32_t)_mm256_cvtepu16_epi32((__m128i)value);
}

INLINE half_t narrow(u32_t value)
{
    return (half_t)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)value),
                                    _mm256_extracti128_si256((__m256i)value, 1));
}

INLINE f32_t from_float16(half_t value)
{
    return _mm256_cvtph_ps((__m128i)value);
}

INLINE half_t to_float16(f32_t value)
{
    return (half_t)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

INLINE bool any_nan(f32_t a, f32_t b)
{
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}

INLINE void stream(char *out, bits_t value)
{
    _mm256_stream_si256((void *)out, (__m256i)value);
}

INLINE void stream_half(char *out, half_t value)
{
    _mm_stream_si128((void *)out, (__m128i)value);
}

#include "libcoll/reduce/loops.h"
#endif
