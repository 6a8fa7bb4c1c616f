/* Views of float matrices, which own nothing, and their product. */
#ifndef MLP_MATRIX_H
#define MLP_MATRIX_H

#include "examples/mlp/span.h"

#include <stdbool.h>

typedef struct {
    float *data;
    size_t rows, cols;
    size_t stride;   /* floats from one stored row to the next */
    bool transposed; /* the stored rows are this view's columns */
} matrix_t;

static inline matrix_t matrix(float *data, size_t rows, size_t cols)
{
    return (matrix_t){data, rows, cols, cols, false};
}

static inline matrix_t transpose(matrix_t m)
{
    return (matrix_t){m.data, m.cols, m.rows, m.stride, !m.transposed};
}

static inline matrix_t rows_of(matrix_t m, span_t rows)
{
    m.data += rows.first * (m.transposed ? 1 : m.stride);
    m.rows = rows.count;
    return m;
}

/* product = a b. Any dimension may be 0. The product is not a transposed view. */
void matmul(matrix_t product, matrix_t a, matrix_t b);

#endif
