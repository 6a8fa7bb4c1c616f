#include "spank/step/pyxis.h"

#include <string.h>

static const char *const names[COUNT_OF((struct before_pyxis){0}.values)] = {
    "OMP_NUM_THREADS", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK", "LOCAL_RANK"};

void pyxis_remember(const struct environment *environment, struct before_pyxis *before)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = environment_get(environment, names[i]);
        text_copy(before->values[i], sizeof before->values[i], value ? value : "");
    }
}

static bool holds(const struct environment *environment, const char *name, const char *value)
{
    const char *actual = environment_get(environment, name);
    return actual && value && strcmp(actual, value) == 0;
}

void pyxis_undo(const struct environment *environment, const struct before_pyxis *before)
{
    if (!environment_get(environment, "PYTORCH_VERSION") ||
        !holds(environment, "RANK", environment_get(environment, "SLURM_PROCID")) ||
        !holds(environment, "LOCAL_RANK", environment_get(environment, "SLURM_LOCALID")))
        return;
    /* The hook sets one thread only where tasks share nodes. Any other count is the image's. */
    bool threads_are_hooks = holds(environment, "OMP_NUM_THREADS", "1") &&
                             !holds(environment, "SLURM_STEP_NUM_TASKS",
                                    environment_get(environment, "SLURM_STEP_NUM_NODES"));
    for (size_t i = threads_are_hooks ? 0 : 1; i < COUNT_OF(names); i++)
        environment_put(environment, names[i], *before->values[i] ? before->values[i] : NULL);
}
