/* What reduce.c asks of each SIMD level. */
#ifndef COLL_REDUCE_KERNEL_H
#define COLL_REDUCE_KERNEL_H

#include "libcoll/reduce/reduce.h"

enum { KERNEL_STREAM_COPY = 16 }; /* as REDUCE_STREAM, for `copy` */

typedef enum {
    ACT_ADD,
    ACT_MULTIPLY,
    ACT_MIN,
    ACT_MAX,
    ACT_AND,
    ACT_OR,
    ACT_XOR,
    ACT_CONVERT,
    ACTIONS
} action_t;

/* One pass over the operands. A kernel neither fences nor sets the floating-point mode. */
typedef struct {
    char *out;
    char *copy; /* may be NULL */
    const char *a;
    const char *b; /* unused by ACT_CONVERT */
    size_t count;
    unsigned flags;
    int divisor;
} pass_t;

typedef void kernel_t(const pass_t *pass);

typedef struct {
    kernel_t *reduce[COLL_FLOAT64 + 1][ACTIONS];
    void (*stream_copy)(char *out, const char *source, size_t bytes);
    void (*cold_copy)(char *out, const char *source, size_t bytes);
} kernels_t;

extern const kernels_t portable_kernels, avx2_kernels, avx512_kernels;

#endif
