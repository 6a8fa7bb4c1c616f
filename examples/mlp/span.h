/* A run of indices: samples of a batch, rows of a matrix, elements of an array. */
#ifndef MLP_SPAN_H
#define MLP_SPAN_H

#include <stddef.h>

typedef struct {
    size_t first, count;
} span_t;

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* Part `index` of `parts` nearly equal ones. The first are the longer; a part may be empty. */
static inline span_t span_share(span_t whole, size_t index, size_t parts)
{
    size_t each = whole.count / parts, extra = whole.count % parts;
    return (span_t){whole.first + index * each + smaller(index, extra), each + (index < extra)};
}

#endif
