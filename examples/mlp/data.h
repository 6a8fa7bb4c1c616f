/* Labelled images or synthetic regression data, and the order in which an epoch visits them. */
#ifndef MLP_DATA_H
#define MLP_DATA_H

#include "examples/mlp/idx.h"
#include "examples/mlp/options.h"
#include "examples/mlp/span.h"

typedef struct {
    idx_t images, labels;
} split_data_t;

typedef struct {
    size_t features;
    size_t classes; /* 0 for regression */
    size_t train_count, test_count;
    split_data_t train, test; /* empty for synthetic data, which is computed on demand */
    char identity[48];        /* "synthetic:COUNT" or "idx:COUNT:CRC" */
    uint64_t seed;
    uint32_t *order; /* the training samples of epoch `order_epoch` */
    uint64_t order_epoch;
} data_t;

/* Call data_destroy afterwards, also on failure. */
bool data_create(data_t *data, const options_t *options);
void data_destroy(data_t *data);

/*
 * Both fill inputs [part.count, features] and targets [part.count]. Each epoch has its own order,
 * which depends only on the seed: `part` is a run of places in it.
 */
void data_train_batch(data_t *data, uint64_t epoch, span_t part, float *inputs, float *targets);
void data_test_batch(const data_t *data, span_t part, float *inputs, float *targets);

#endif
