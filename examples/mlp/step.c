/*
 * A sample is a column, so a layer is out = relu(W in + b):
 *
 *     W [outputs, inputs]    in [inputs, samples]    out [outputs, samples]
 *
 * Data parallel: a rank has all of W and some of the samples. The gradients are summed.
 * Tensor parallel: it has all samples and some rows or columns of W. Activations are summed.
 *
 * An allreduce is a reduce-scatter and an allgather. A sharded model is updated between the two:
 * a rank sums one shard of the gradients, updates those weights, and gathers the others' weights.
 * The same bytes travel, and no rank repeats another's update.
 */
#include "examples/mlp/step.h"

#include "examples/mlp/layers.h"

/* This rank's share of a tensor, in the array of weights or of gradients. */
static matrix_t share(float *array, const tensor_t *tensor)
{
    return matrix(array + tensor->place.first, tensor->my_rows.count, tensor->my_cols.count);
}

static matrix_t output(const layer_t *layer, size_t samples)
{
    return matrix(layer->out, layer->weight->my_rows.count, samples);
}

static matrix_t output_grad(const layer_t *layer, size_t samples)
{
    return matrix(layer->out_grad, layer->weight->my_rows.count, samples);
}

static matrix_t input(const model_t *model, const layer_t *layer, size_t samples)
{
    if (layer > model->layers)
        return output(layer - 1, samples);
    matrix_t batch = transpose(matrix(model->inputs, samples, layer->weight->cols));
    return rows_of(batch, layer->weight->my_cols);
}

matrix_t step_output(const model_t *model, size_t samples)
{
    return output(&model->layers[model->layer_count - 1], samples);
}

matrix_t step_output_grad(const model_t *model, size_t samples)
{
    return output_grad(&model->layers[model->layer_count - 1], samples);
}

static bool sum_over_ranks(model_t *model, matrix_t partial)
{
    return world_sum(model->world, partial.data, partial.rows * partial.cols, COLL_FLOAT32);
}

bool step_forward(model_t *model, size_t samples)
{
    float *weights = model->params.weights;
    for (int l = 0; l < model->layer_count; l++) {
        const layer_t *layer = &model->layers[l];
        matrix_t out = output(layer, samples);

        matmul(out, share(weights, layer->weight), input(model, layer, samples));
        if (layer->split == SPLIT_INPUTS && !sum_over_ranks(model, out))
            return false;
        bias_forward(out, share(weights, layer->bias).data, l < model->layer_count - 1);
    }
    return true;
}

/*
 * The backward pass fills the gradient array from its end, and has reached `first`. Once enough
 * has gathered, or all, start summing it in the background.
 */
static bool fill_bucket(model_t *model, buckets_t *buckets, size_t first)
{
    world_t *world = model->world;
    size_t end = buckets->count ? buckets->parts[buckets->count - 1].first : model->padded_count;
    first = round_up(first, model->granule);
    if (first == end || (first > 0 && end - first < SMALLEST_BUCKET))
        return true;
    int b = buckets->count++;
    buckets->parts[b] = (span_t){first, end - first};
    buckets->sums[b] = NULL;
    float *grads = model->params.grads + first;
    if (model->sharded) /* the last has nothing left to overlap with */
        return world_sum_shards(world, grads, (end - first) / world->size,
                                first > 0 ? &buckets->sums[b] : NULL);
    return model->tensor_parallel || world->size == 1 ||
           world_sum_start(world, grads, end - first, &buckets->sums[b]);
}

bool step_backward(model_t *model, size_t samples, buckets_t *buckets)
{
    float *weights = model->params.weights, *grads = model->params.grads;
    buckets->count = 0;
    for (int l = model->layer_count - 1; l >= 0; l--) {
        const layer_t *layer = &model->layers[l];
        matrix_t in = input(model, layer, samples), out_grad = output_grad(layer, samples);

        /* dW = dout in^T, and db is dout summed over the samples. */
        matmul(share(grads, layer->weight), out_grad, transpose(in));
        bias_backward(share(grads, layer->bias).data, out_grad);
        if (!fill_bucket(model, buckets, layer->weight->place.first))
            return false;
        if (l == 0)
            break; /* the data needs no gradient */

        /* din = W^T dout, then back through the ReLU of the layer before. */
        matrix_t in_grad = output_grad(layer - 1, samples);
        matmul(in_grad, transpose(share(weights, layer->weight)), out_grad);
        if (layer->split == SPLIT_OUTPUTS && !sum_over_ranks(model, in_grad))
            return false;
        relu_backward(in_grad, in);
    }
    return true;
}

bool step_await(model_t *model, buckets_t *buckets)
{
    for (int b = 0; b < buckets->count; b++) {
        if (buckets->sums[b])
            world_wait(model->world, buckets->sums[b]);
        buckets->sums[b] = NULL;
    }
    return !model->world->broken;
}

bool step_join(model_t *model, const buckets_t *buckets, float *array)
{
    world_t *world = model->world;
    for (int b = 0; model->sharded && array && b < buckets->count && !world->broken; b++)
        world_join_shards(world, array + buckets->parts[b].first,
                          buckets->parts[b].count / world->size);
    return !world->broken;
}

bool step_update(model_t *model, const buckets_t *buckets, double lr, uint64_t step)
{
    world_t *world = model->world;
    for (int b = 0; b < buckets->count; b++) {
        span_t part = buckets->parts[b];
        if (!buckets->sums[b] || world_wait(world, buckets->sums[b]))
            optimizer_update(model->params,
                             model->sharded ? span_share(part, world->rank, world->size) : part, lr,
                             step);
    }
    return step_join(model, buckets, model->params.weights);
}
