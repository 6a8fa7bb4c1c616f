/*
 * One file holds whole tensors, however the ranks split them. Only rank 0 touches it, and tensors
 * pass through in slices, so no rank needs room for more than its share. All calls are collective,
 * and fail on all ranks or on none.
 */
#ifndef MLP_CHECKPOINT_H
#define MLP_CHECKPOINT_H

#include "examples/mlp/metadata.h"

bool checkpoint_save(const char *path, const model_t *model, const data_t *data,
                     const progress_t *progress);

/* After a failure the model's content is undefined. */
bool checkpoint_load(const char *path, model_t *model, const data_t *data, progress_t *progress);

#endif
