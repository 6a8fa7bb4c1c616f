#include "examples/mlp/matrix.h"

#include <cblas.h>

/* BLAS refuses a stride of 0 even for an empty matrix. */
static int stride(matrix_t m)
{
    return (int)larger(m.stride, 1);
}

void matmul(matrix_t product, matrix_t a, matrix_t b)
{
    cblas_sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                b.transposed ? CblasTrans : CblasNoTrans, (int)a.rows, (int)b.cols, (int)a.cols,
                1.0f, a.data, stride(a), b.data, stride(b), 0.0f, product.data, stride(product));
}
