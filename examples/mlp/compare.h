/* Checks that the ranks agree where they should. Both calls are collective. */
#ifndef MLP_COMPARE_H
#define MLP_COMPARE_H

#include "examples/mlp/data.h"
#include "examples/mlp/model.h"

/* Fails if a rank read other data, such as a stale copy on its node's disk. */
bool compare_data(world_t *world, const data_t *data);

/*
 * Does what --compare-params, --param-dir and --cleanup ask. Fails, naming rank and tensor, if
 * the replicas of a gradient or weight differ in any bit.
 */
bool compare_params(const model_t *model, const options_t *options);

/* Creates the folder of --param-dir, if there is one to create. Local. */
bool compare_prepare(const options_t *options);

#endif
