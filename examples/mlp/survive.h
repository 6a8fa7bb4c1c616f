/*
 * --survive: after a failure the remaining ranks form a new world, and come level.
 *
 * With that flag a rank changes its weights only after the vote that ends a step, and nobody wins
 * that vote before all hold the summed gradients. So ranks are at most one step apart, and those
 * behind can finish theirs alone. If none was ahead, all repeat the step.
 */
#ifndef MLP_SURVIVE_H
#define MLP_SURVIVE_H

#include "examples/mlp/metadata.h"
#include "examples/mlp/step.h"

/*
 * Collective, once the world is broken. `buckets` are those of this rank's last step. Sets `lost`
 * to the old ranks that are gone, such as "0,5". False on a rank that cannot go on.
 */
bool survive(model_t *model, const buckets_t *buckets, double lr, progress_t *progress,
             bool *stopping, char lost[static 64]);

#endif
