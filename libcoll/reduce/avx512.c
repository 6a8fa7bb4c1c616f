/* Kernels for AVX-512 as every server has it since Skylake. */
#include "libcoll/reduce/kernel.h"

#ifdef __x86_64__
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,prfchw")))
#define KERNELS avx512_kernels

#include "libcoll/reduce/vector.h"

#include <immintrin.h>

INLINE u32_t widen(half_t value)
{
    return (u32_t)_mm512_cvtepu16_epi32((__m256i)value);
}

INLINE half_t narrow(u32_t value)
{
    return (half_t)_mm512_cvtepi32_epi16((__m512i)value);
}

INLINE f32_t from_float16(half_t value)
{
    return _mm512_cvtph_ps((__m256i)value);
}

INLINE half_t to_float16(f32_t value)
{
    return (half_t)_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

INLINE bool any_nan(f32_t a, f32_t b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
}

INLINE void stream(char *out, bits_t value)
{
    _mm512_stream_si512((void *)out, (__m512i)value);
}

INLINE void stream_half(char *out, half_t value)
{
    _mm256_stream_si256((void *)out, (__m256i)value);
}

#include "libcoll/reduce/loops.h"
#endif
