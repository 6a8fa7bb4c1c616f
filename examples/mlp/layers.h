/*
 * What a network does between its matrix products, forward beside backward. Activations are
 * [features, samples] and contiguous: one sample is one column.
 */
#ifndef MLP_LAYERS_H
#define MLP_LAYERS_H

#include "examples/mlp/matrix.h"

/* out += bias, then ReLU if asked. */
void bias_forward(matrix_t out, const float *bias, bool relu);
void bias_backward(float *bias_grad, matrix_t out_grad);
void relu_backward(matrix_t out_grad, matrix_t out);

/*
 * Both losses return `scale` times the sum over the samples, and set `out_grad` to the gradient
 * of that. There is one target for each sample: a value, or the number of a class.
 */
double squared_error(matrix_t out_grad, matrix_t out, const float *targets, double scale);
double cross_entropy(matrix_t out_grad, matrix_t out, const float *targets, double scale);

/* How many samples have their largest output at their target's class. */
size_t count_correct(matrix_t out, const float *targets);

#endif
