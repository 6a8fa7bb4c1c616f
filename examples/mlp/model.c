#include "examples/mlp/model.h"

#include "examples/mlp/cpu.h"
#include "examples/mlp/error.h"
#include "examples/mlp/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE_FLOATS = CACHE_LINE / sizeof(float), HUGE_PAGE = 2 << 20 };

/*
 * The two splits alternate, as in Megatron-LM: a layer that splits its inputs consumes the share
 * that the layer before produced, so a pair needs one sum. Counting from the end leaves the
 * network's output whole on every rank.
 */
static split_t split_of(const model_t *model, int layer)
{
    if (!model->tensor_parallel)
        return SPLIT_NONE;
    return (model->layer_count - layer) % 2 == 1 ? SPLIT_INPUTS : SPLIT_OUTPUTS;
}

static span_t my_share(const model_t *model, size_t width, bool split)
{
    span_t whole = {0, width};
    return split ? span_share(whole, model->world->rank, model->world->size) : whole;
}

static const tensor_t *add_tensor(model_t *model, int layer, size_t rows, size_t cols, bool is_bias)
{
    bool split_rows = split_of(model, layer) == SPLIT_OUTPUTS;
    bool split_cols = split_of(model, layer) == SPLIT_INPUTS && !is_bias;
    tensor_t *tensor = &model->tensors[model->tensor_count++];
    *tensor = (tensor_t){.rows = rows,
                         .cols = cols,
                         .is_bias = is_bias,
                         .my_rows = my_share(model, rows, split_rows),
                         .my_cols = my_share(model, cols, split_cols),
                         .replicated = !split_rows && !split_cols};
    snprintf(tensor->name, sizeof tensor->name, "%d.%s", 2 * layer, is_bias ? "bias" : "weight");
    tensor->place = (span_t){model->param_count, tensor->my_rows.count * tensor->my_cols.count};
    model->param_count += tensor->place.count;
    return tensor;
}

static void lay_out(model_t *model, const options_t *options, shape_t shape)
{
    for (int l = 0; l < model->layer_count; l++) {
        size_t inputs = l == 0 ? shape.features : options->hidden[l - 1];
        size_t outputs = l == options->hidden_count ? shape.outputs : options->hidden[l];
        model->layers[l].split = split_of(model, l);
        model->layers[l].weight = add_tensor(model, l, outputs, inputs, false);
        model->layers[l].bias = add_tensor(model, l, outputs, 1, true);
    }
}

static float *take(float *memory, size_t *used, size_t count)
{
    float *taken = memory ? memory + *used : NULL;
    *used += (count / LINE_FLOATS + 1) * LINE_FLOATS;
    return taken;
}

/* Shares out model->memory, and returns how many floats that takes. With NULL it only counts. */
static size_t carve(model_t *model, bool adam)
{
    float *memory = model->memory;
    size_t used = 0;
    model->params.weights = take(memory, &used, model->padded_count);
    /* Not from coll_mem_alloc: lines that peers had read in place would be slow to write again. */
    if (model->sharded)
        model->params.grads = take(memory, &used, model->padded_count);
    if (adam) {
        model->params.exp_avg = take(memory, &used, model->padded_count);
        model->params.exp_avg_sq = take(memory, &used, model->padded_count);
    }
    model->inputs = take(memory, &used, model->capacity * model->tensors[0].cols);
    model->targets = take(memory, &used, model->capacity);
    for (layer_t *layer = model->layers; layer < model->layers + model->layer_count; layer++) {
        layer->out = take(memory, &used, layer->weight->my_rows.count * model->capacity);
        layer->out_grad = take(memory, &used, layer->weight->my_rows.count * model->capacity);
    }
    return used;
}

static bool allocate(model_t *model, bool adam)
{
    size_t bytes = round_up(carve(model, adam) * sizeof(float), HUGE_PAGE);
    double needed = (double)(bytes + !model->sharded * model->padded_count * sizeof(float));
    /* The kernel would grant more than there is, and kill the job once it is touched. */
    double available = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (needed * coll_local_size(model->world->comm) < available)
        model->memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!model->memory)
        return fail("out of memory: the model needs %.1f GB on each rank; lower --hidden or "
                    "--batch-size, or use --parallelism tensor on more nodes",
                    needed / 1e9);
    madvise(model->memory, bytes, MADV_HUGEPAGE);
    memset(model->memory, 0, bytes);
    carve(model, adam);
    return true;
}

/* Uniform within 1 / sqrt(inputs), as torch.nn.Linear does. */
static void initialise(model_t *model, uint64_t seed)
{
    for (int t = 0; t < model->tensor_count; t++) {
        const tensor_t *tensor = &model->tensors[t];
        uint64_t stream = random_stream(seed, RANDOM_WEIGHTS, t);
        size_t inputs = model->layers[t / 2].weight->cols;
        float bound = 1 / sqrtf((float)inputs);
        float *weight = model->params.weights + tensor->place.first;
        for (size_t i = 0; i < tensor->my_rows.count; i++) {
            size_t first = (tensor->my_rows.first + i) * tensor->cols + tensor->my_cols.first;
            for (size_t j = 0; j < tensor->my_cols.count; j++)
                *weight++ = bound * random_uniform(stream, first + j);
        }
    }
}

bool model_create(model_t *model, world_t *world, const options_t *options, shape_t shape)
{
    *model = (model_t){.world = world,
                       .tensor_parallel = options->tensor_parallel,
                       .layer_count = options->hidden_count + 1,
                       .capacity = smaller(options->batch_size, shape.samples)};
    lay_out(model, options, shape);
    /* A shard of Adam's averages would be lost with its rank. */
    model->sharded = !options->tensor_parallel && !options->survive && world->size > 1 &&
                     model->param_count >= SMALLEST_BUCKET;
    model->granule = model->sharded ? (size_t)world->size * LINE_FLOATS : 1;
    model->padded_count = round_up(model->param_count, model->granule);
    bool allocated = allocate(model, options->adam);
    if (allocated)
        initialise(model, options->seed);
    return world_agree(world, allocated) && (model->sharded || model_allocate_grads(model));
}

/* Ranks on one node sum such memory where it lies, with no copy. */
bool model_allocate_grads(model_t *model)
{
    world_t *world = model->world;
    void *grads;
    size_t bytes = larger(model->param_count, 1) * sizeof(float);
    if (!world_check(world, coll_mem_alloc(world->comm, bytes, &grads)))
        return false;
    model->params.grads = grads;
    return true;
}

void model_destroy(model_t *model)
{
    if (model->params.grads && !model->sharded)
        coll_mem_free(model->world->comm, model->params.grads);
    free(model->memory);
}

uint64_t model_hash_share(const model_t *model, const tensor_t *tensor, const float *array)
{
    uint64_t stream = random_bits(0, tensor - model->tensors), hash = 0;
    const float *value = array + tensor->place.first;
    for (size_t i = 0; i < tensor->my_rows.count; i++) {
        size_t first = (tensor->my_rows.first + i) * tensor->cols + tensor->my_cols.first;
        for (size_t j = 0; j < tensor->my_cols.count; j++) {
            uint32_t bits;
            memcpy(&bits, value++, sizeof bits);
            hash += random_bits(random_bits(stream, first + j), bits);
        }
    }
    return hash;
}

bool model_hash(const model_t *model, uint64_t *hash)
{
    *hash = 0;
    for (int t = 0; t < model->tensor_count; t++)
        if (!model->tensors[t].replicated || model->world->rank == 0)
            *hash += model_hash_share(model, &model->tensors[t], model->params.weights);
    return world_sum(model->world, hash, 1, COLL_INT64);
}
