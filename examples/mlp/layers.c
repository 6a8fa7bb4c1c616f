#include "examples/mlp/layers.h"

#include "examples/mlp/cpu.h"

#include <math.h>

VECTORISED static void add_and_clamp(matrix_t out, const float *restrict bias, float least)
{
    for (size_t i = 0; i < out.rows; i++) {
        float *restrict row = out.data + i * out.cols;
        for (size_t s = 0; s < out.cols; s++) {
            float value = row[s] + bias[i];
            row[s] = value < least ? least : value; /* keeps a NaN, so that the loss shows it */
        }
    }
}

void bias_forward(matrix_t out, const float *bias, bool relu)
{
    add_and_clamp(out, bias, relu ? 0.0f : -INFINITY);
}

/* Independent partial sums: the compiler may not reorder a single one to vectorise it. */
static float sum_of(const float *values, size_t count)
{
    enum { LANES = 8 };
    float lanes[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += values[i + lane];
    for (; i < count; i++)
        sum += values[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

void bias_backward(float *bias_grad, matrix_t out_grad)
{
    for (size_t i = 0; i < out_grad.rows; i++)
        bias_grad[i] = sum_of(out_grad.data + i * out_grad.cols, out_grad.cols);
}

VECTORISED static void keep_where_positive(float *restrict values, const float *restrict gates,
                                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = gates[i] > 0 ? values[i] : 0;
}

void relu_backward(matrix_t out_grad, matrix_t out)
{
    keep_where_positive(out_grad.data, out.data, out.rows * out.cols);
}

double squared_error(matrix_t out_grad, matrix_t out, const float *targets, double scale)
{
    double loss = 0;
    for (size_t s = 0; s < out.cols; s++) {
        float error = out.data[s] - targets[s];
        loss += error * error;
        out_grad.data[s] = (float)(2 * scale * error);
    }
    return loss * scale;
}

static size_t likeliest_class(matrix_t out, size_t sample)
{
    size_t best = 0;
    for (size_t c = 1; c < out.rows; c++)
        if (out.data[c * out.cols + sample] > out.data[best * out.cols + sample])
            best = c;
    return best;
}

double cross_entropy(matrix_t out_grad, matrix_t out, const float *targets, double scale)
{
    size_t n = out.cols;
    double loss = 0;
    for (size_t s = 0; s < n; s++) {
        const float *logit = out.data + s; /* class c is at [c * n] */
        float *grad = out_grad.data + s;
        size_t target = (size_t)targets[s];

        /* The largest logit is subtracted, so that expf cannot overflow. */
        float top = logit[likeliest_class(out, s) * n];
        double sum = 0;
        for (size_t c = 0; c < out.rows; c++) {
            grad[c * n] = expf(logit[c * n] - top);
            sum += grad[c * n];
        }
        loss += log(sum) - (logit[target * n] - top);
        for (size_t c = 0; c < out.rows; c++) /* softmax minus one-hot */
            grad[c * n] = (float)(scale * (grad[c * n] / sum - (c == target)));
    }
    return loss * scale;
}

size_t count_correct(matrix_t out, const float *targets)
{
    size_t correct = 0;
    for (size_t s = 0; s < out.cols; s++)
        correct += likeliest_class(out, s) == (size_t)targets[s];
    return correct;
}
