/* The passes of a training step, with all of its communication. All are collective. */
#ifndef MLP_STEP_H
#define MLP_STEP_H

#include "examples/mlp/matrix.h"
#include "examples/mlp/model.h"

/* Runs of the gradient array, in the order of the backward pass. */
typedef struct {
    int count;
    span_t parts[MAX_LAYERS];
    coll_request_t *sums[MAX_LAYERS]; /* NULL where there is nothing to wait for */
} buckets_t;

/* The network's output and its gradient, both [outputs, samples]. Local. */
matrix_t step_output(const model_t *model, size_t samples);
matrix_t step_output_grad(const model_t *model, size_t samples);

/* From the first `samples` rows of model->inputs, to step_output. There may be none. */
bool step_forward(model_t *model, size_t samples);

/* From step_output_grad to the gradients, whose sums over the ranks are left under way. */
bool step_backward(model_t *model, size_t samples, buckets_t *buckets);

/* Waits for all sums, so that step_update cannot fail half-way. */
bool step_await(model_t *model, buckets_t *buckets);

/* Applies each bucket as its sum arrives. Call it also after a failed step_backward. */
bool step_update(model_t *model, const buckets_t *buckets, double lr, uint64_t step);

/* In a sharded model, fills in the other ranks' shards of one of its arrays, which may be NULL. */
bool step_join(model_t *model, const buckets_t *buckets, float *array);

#endif
