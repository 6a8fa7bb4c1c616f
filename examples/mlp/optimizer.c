#include "examples/mlp/optimizer.h"

#include "examples/mlp/cpu.h"

#include <math.h>

#define BETA1 0.9
#define BETA2 0.999
#define EPSILON 1e-8f

VECTORISED static void sgd(float *restrict weights, const float *restrict grads, size_t count,
                           float lr)
{
    for (size_t i = 0; i < count; i++)
        weights[i] -= lr * grads[i];
}

/* One pass over the four arrays: memory traffic, not arithmetic, is most of the cost. */
VECTORISED static void adam(float *restrict weights, const float *restrict grads,
                            float *restrict exp_avg, float *restrict exp_avg_sq, size_t count,
                            double lr, double step)
{
    /* The averages start at 0; these two factors undo that bias. */
    float step_size = (float)(lr / (1 - pow(BETA1, step)));
    float rms_scale = (float)(1 / sqrt(1 - pow(BETA2, step)));
    for (size_t i = 0; i < count; i++) {
        float grad = grads[i];
        exp_avg[i] = (float)BETA1 * exp_avg[i] + (float)(1 - BETA1) * grad;
        exp_avg_sq[i] = (float)BETA2 * exp_avg_sq[i] + (float)(1 - BETA2) * grad * grad;
        weights[i] -= step_size * exp_avg[i] / (sqrtf(exp_avg_sq[i]) * rms_scale + EPSILON);
    }
}

void optimizer_update(params_t params, span_t part, double lr, uint64_t step)
{
    size_t at = part.first;
    if (params.exp_avg)
        adam(params.weights + at, params.grads + at, params.exp_avg + at, params.exp_avg_sq + at,
             part.count, lr, (double)step);
    else
        sgd(params.weights + at, params.grads + at, part.count, (float)lr);
}
