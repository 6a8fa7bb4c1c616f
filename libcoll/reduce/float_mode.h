/*
 * The calling thread may flush subnormals to zero (as -ffast-math and PyTorch can arrange), round
 * otherwise or trap. Reductions run in the default mode, so that all ranks get the same bits.
 */
#ifndef COLL_REDUCE_FLOAT_MODE_H
#define COLL_REDUCE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLOAT_MODE_DEFAULT = 0x1f80 };

static inline uint64_t float_mode_get(void)
{
    return _mm_getcsr() & ~_MM_EXCEPT_MASK;
}

static inline void float_mode_set(uint64_t mode)
{
    _mm_setcsr(mode | (_mm_getcsr() & _MM_EXCEPT_MASK));
}

#elif defined(__aarch64__)
enum { FLOAT_MODE_DEFAULT = 0 };

static inline uint64_t float_mode_get(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_set(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else /* standard C knows only the rounding mode */
#include <fenv.h>

enum { FLOAT_MODE_DEFAULT = FE_TONEAREST };

static inline uint64_t float_mode_get(void)
{
    return fegetround();
}

static inline void float_mode_set(uint64_t mode)
{
    fesetround((int)mode);
}
#endif

/* Returns the caller's mode, for float_mode_leave. */
static inline uint64_t float_mode_enter(void)
{
    uint64_t mode = float_mode_get();
    if (mode != FLOAT_MODE_DEFAULT)
        float_mode_set(FLOAT_MODE_DEFAULT);
    return mode;
}

static inline void float_mode_leave(uint64_t mode)
{
    if (mode != FLOAT_MODE_DEFAULT)
        float_mode_set(mode);
}

#endif
