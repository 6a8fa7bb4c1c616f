/* Checks that the ranks hold the same of what they should share. Collective, unless noted. */
#ifndef MLP_COMPARE_H
#define MLP_COMPARE_H

#include "examples/mlp/data.h"
#include "examples/mlp/model.h"

/* Hosts that are started by hand can get different flags. Only their paths may differ. */
bool compare_options(world_t *world, const options_t *options);

/* Each node may have its own copy of the data. */
bool compare_data(world_t *world, const data_t *data);

/* Compares the replicated gradients and weights. A failure names the rank and the tensor. */
bool compare_params(const model_t *model);

/* Local. Makes the folder of --param-dir, so that a bad one is found before training. */
bool compare_prepare(const options_t *options);

/* One file for each rank, with its weights and gradients. */
bool compare_write_files(const model_t *model, const char *folder);
bool compare_remove_files(world_t *world, const char *folder);

#endif
