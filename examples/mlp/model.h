/* Linear, ReLU, Linear, ...: where its parameters lie, and which of them this rank holds. */
#ifndef MLP_MODEL_H
#define MLP_MODEL_H

#include "examples/mlp/optimizer.h"
#include "examples/mlp/options.h"
#include "examples/mlp/world.h"

/* Below this many floats a call's fixed cost outweighs what overlap or sharding gains. */
enum { SMALLEST_BUCKET = 32 * 1024 };

/* A weight [outputs, inputs] or a bias [outputs, 1]. */
typedef struct {
    char name[24]; /* as in a torch.nn.Sequential: "0.weight", "0.bias", "2.weight" */
    size_t rows, cols;
    bool is_bias;
    span_t my_rows, my_cols; /* this rank's share */
    span_t place;            /* where the share lies, row by row, in each array of params_t */
    bool replicated;         /* every rank holds all of it */
} tensor_t;

typedef enum {
    SPLIT_NONE,
    SPLIT_OUTPUTS, /* "column parallel": whole inputs in, some of the outputs out */
    SPLIT_INPUTS   /* "row parallel": some of the inputs in, a partial sum of all outputs out */
} split_t;

typedef struct {
    split_t split;
    const tensor_t *weight, *bias;
    float *out, *out_grad; /* [weight->my_rows.count, samples] */
} layer_t;

/* It points into itself: do not copy it. */
typedef struct {
    world_t *world;
    bool tensor_parallel;
    bool sharded; /* each rank updates only its shard of the weights; see step.c */
    int layer_count, tensor_count;
    layer_t layers[MAX_LAYERS];
    tensor_t tensors[2 * MAX_LAYERS];
    params_t params;
    size_t param_count;  /* on this rank */
    size_t padded_count; /* the arrays' length */
    size_t granule;      /* divides the length of every bucket */
    size_t capacity;     /* samples that the buffers have room for */
    float *inputs;       /* [capacity, features] */
    float *targets;      /* [capacity] */
    float *memory;       /* everything above, except unsharded gradients */
} model_t;

/* The ends of the network, which the data decides. */
typedef struct {
    size_t features, outputs, samples;
} shape_t;

/* Collective. `world` must outlive the model. Call model_destroy afterwards, also on failure. */
bool model_create(model_t *model, world_t *world, const options_t *options, shape_t shape);

/* Collective. Takes new gradients from the world's communicator, which frees them at its end. */
bool model_allocate_grads(model_t *model);
void model_destroy(model_t *model);

/* The hash of this rank's share of a tensor in one array. The shares add up to the whole's hash. */
uint64_t model_hash_share(const model_t *model, const tensor_t *tensor, const float *array);

/* Collective. A hash of all weights that does not depend on how they are split. */
bool model_hash(const model_t *model, uint64_t *hash);

#endif
