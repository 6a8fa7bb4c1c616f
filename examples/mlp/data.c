#include "examples/mlp/data.h"

#include "examples/mlp/cpu.h"
#include "examples/mlp/error.h"
#include "examples/mlp/folder.h"
#include "examples/mlp/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static bool read_split(data_t *data, split_data_t *split, const split_paths_t *paths)
{
    if (!idx_read_images(&split->images, paths->images) ||
        !idx_read_labels(&split->labels, paths->labels))
        return false;
    if (split->images.count != split->labels.count)
        return fail("%s has %zu images, but %s has %zu labels", paths->images, split->images.count,
                    paths->labels, split->labels.count);
    if (split->images.width != data->train.images.width)
        return fail("%s has %zu pixels in an image, but the training set has %zu", paths->images,
                    split->images.width, data->train.images.width);
    for (size_t i = 0; i < split->labels.count; i++)
        data->classes = larger(data->classes, split->labels.bytes[i] + 1);
    return true;
}

static bool read_folder(data_t *data, const char *folder)
{
    split_paths_t train, test;
    if (!folder_find(folder, &train, &test) || !read_split(data, &data->train, &train) ||
        (*test.images && !read_split(data, &data->test, &test)))
        return false;
    data->features = data->train.images.width;
    data->train_count = data->train.images.count;
    data->test_count = data->test.images.count;

    uLong crc = crc32_z(0, data->train.images.bytes, data->train_count * data->features);
    crc = crc32_z(crc, data->train.labels.bytes, data->train_count);
    snprintf(data->identity, sizeof data->identity, "idx:%zu:%08lx", data->train_count, crc);
    return true;
}

/* Fisher and Yates, from the front. */
static void shuffle(data_t *data, uint64_t epoch)
{
    uint64_t stream = random_stream(data->seed, RANDOM_ORDER, epoch);
    for (uint32_t i = 0; i < data->train_count; i++) {
        size_t j = random_bits(stream, i) % (i + 1);
        data->order[i] = data->order[j];
        data->order[j] = i;
    }
    data->order_epoch = epoch;
}

bool data_create(data_t *data, const options_t *options)
{
    *data = (data_t){.seed = options->seed};
    if (!options->data) {
        data->features = options->input_dim;
        data->train_count = options->num_samples;
        snprintf(data->identity, sizeof data->identity, "synthetic:%zu", data->train_count);
    } else if (!read_folder(data, options->data)) {
        return false;
    }
    data->order = calloc(data->train_count, sizeof *data->order);
    if (!data->order)
        return fail("out of memory for the order of %zu samples", data->train_count);
    shuffle(data, 0);
    return true;
}

void data_destroy(data_t *data)
{
    free(data->train.images.bytes);
    free(data->train.labels.bytes);
    free(data->test.images.bytes);
    free(data->test.labels.bytes);
    free(data->order);
}

/* Each of these two fills in one sample's inputs and returns its target. */

VECTORISED static float image_sample(const split_data_t *split, size_t index,
                                     float *restrict inputs)
{
    size_t width = split->images.width;
    const uint8_t *restrict pixels = split->images.bytes + index * width;
    for (size_t i = 0; i < width; i++)
        inputs[i] = (float)pixels[i] * (1.0f / 255);
    return split->labels.bytes[index];
}

/* A fixed linear function of uniform inputs, scaled to a variance near 1. */
static float synthetic_sample(const data_t *data, size_t index, float *inputs)
{
    uint64_t sample = random_stream(data->seed, RANDOM_INPUTS, index);
    uint64_t teacher = random_stream(data->seed, RANDOM_TEACHER, 0);
    double sum = 0;
    for (size_t i = 0; i < data->features; i++) {
        inputs[i] = random_uniform(sample, i);
        sum += (double)inputs[i] * random_uniform(teacher, i);
    }
    return (float)(3 * sum / sqrt((double)data->features));
}

/* Shuffled images lie anywhere in memory, so the processor cannot guess the next one. */
static void prefetch(const idx_t *images, size_t index)
{
    for (size_t at = 0; at < images->width; at += CACHE_LINE)
        __builtin_prefetch(images->bytes + index * images->width + at);
}

void data_train_batch(data_t *data, uint64_t epoch, span_t part, float *inputs, float *targets)
{
    if (epoch != data->order_epoch)
        shuffle(data, epoch);
    for (size_t s = 0; s < part.count; s++, inputs += data->features) {
        if (data->classes && s + 1 < part.count)
            prefetch(&data->train.images, data->order[part.first + s + 1]);
        size_t index = data->order[part.first + s];
        targets[s] = data->classes ? image_sample(&data->train, index, inputs)
                                   : synthetic_sample(data, index, inputs);
    }
}

void data_test_batch(const data_t *data, span_t part, float *inputs, float *targets)
{
    for (size_t s = 0; s < part.count; s++, inputs += data->features)
        targets[s] = image_sample(&data->test, part.first + s, inputs);
}
