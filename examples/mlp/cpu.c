#include "examples/mlp/cpu.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#include <sys/auxv.h>
#include <unistd.h>

/*
 * On a processor newer than itself OpenBLAS falls back to SSE3 kernels, at a fraction of the
 * speed. It reads OPENBLAS_CORETYPE only as it loads, so the cure takes a new start.
 */
static void choose_blas_kernel(char **argv)
{
    if (getenv("OPENBLAS_CORETYPE") || strcmp(openblas_get_corename(), "Prescott") != 0 ||
        !__builtin_cpu_supports("avx2"))
        return;
    setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 1);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns pointers as integers */
    execv((const char *)getauxval(AT_EXECFN), argv);
}

/* Adam's averages for a dead unit decay into subnormals, which x86 handles very slowly. */
static void flush_subnormals(void)
{
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
}
#endif

void cpu_prepare(char **argv)
{
    (void)argv;
#ifdef __x86_64__
    choose_blas_kernel(argv);
    flush_subnormals();
#endif
    /* Left alone, every rank would start a thread on every core of its node. */
    if (!getenv("OPENBLAS_NUM_THREADS") && !getenv("OMP_NUM_THREADS"))
        openblas_set_num_threads(1);
}

const char *cpu_describe(void)
{
    static char text[64];
    int threads = openblas_get_num_threads();
    snprintf(text, sizeof text, "OpenBLAS %s, %d thread%s", openblas_get_corename(), threads,
             threads == 1 ? "" : "s");
    return text;
}
