/* The update rules of torch.optim.SGD and torch.optim.Adam, with their default settings. */
#ifndef MLP_OPTIMIZER_H
#define MLP_OPTIMIZER_H

#include "examples/mlp/span.h"

#include <stdint.h>

/* Four arrays with one layout. The averages are NULL under SGD. */
typedef struct {
    float *weights, *grads, *exp_avg, *exp_avg_sq;
} params_t;

/* Updates the elements in `part`. The first step is number 1. */
void optimizer_update(params_t params, span_t part, double lr, uint64_t step);

#endif
