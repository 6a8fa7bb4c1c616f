#include "spank/step/gpu_masks.h"

#include <stdlib.h>
#include <string.h>

#define MASKS_PREFIX "mask_gpu:"

enum { MOST = 64, NOBODY = -1 };

struct matching {
    uint64_t masks[MOST]; /* by local rank */
    int gpu_of[MOST], owner[MOST];
};

/* MASK[*REPEATS],..., which starts over until every task has one. */
static bool read_masks(const char *list, uint32_t tasks, uint64_t *masks)
{
    const char *item = list;
    for (uint32_t task = 0; task < tasks;) {
        char *end;
        uint64_t mask = strtoull(item, &end, 0), repeats = 1;
        if (!mask)
            return false;
        if (*end == '*')
            repeats = strtoull(end + 1, &end, 10);
        do
            masks[task++] = mask;
        while (repeats-- > 1 && task < tasks);
        item = *end == ',' ? end + 1 : list;
    }
    return true;
}

/* Searches breadth first for a free GPU, and moves the tasks on the way there to make room. */
static void place(struct matching *matching, int newcomer)
{
    int queue[MOST + 1] = {newcomer}, queued = 1, wanted_by[MOST];
    uint64_t seen = 0;
    for (int next = 0; next < queued; next++) {
        for (int gpu = 0; gpu < MOST; gpu++) {
            if (!((matching->masks[queue[next]] & ~seen) >> gpu & 1))
                continue;
            seen |= UINT64_C(1) << gpu;
            wanted_by[gpu] = queue[next];
            if (matching->owner[gpu] != NOBODY) {
                queue[queued++] = matching->owner[gpu];
                continue;
            }
            for (int freed = gpu; freed != NOBODY;) {
                int task = wanted_by[freed], left = matching->gpu_of[task];
                matching->owner[freed] = task;
                matching->gpu_of[task] = freed;
                freed = left;
            }
            return;
        }
    }
}

void gpu_masks_choose(struct report *task, const char *binding)
{
    if (!task->visible_gpus)
        return;
    task->device = task->local_rank % task->visible_gpus;
    task->has_gpus_alone = task->tasks == 1 || task->visible_gpus * task->tasks <= task->gpus;

    struct matching matching = {0};
    const char *list = binding ? strstr(binding, MASKS_PREFIX) : NULL;
    if (!list || task->tasks > MOST ||
        !read_masks(list + strlen(MASKS_PREFIX), task->tasks, matching.masks))
        return;
    uint64_t own = matching.masks[task->local_rank], others = 0;
    /* Slurm leaves out the GPUs of a mask that the step was not granted. */
    if ((uint32_t)__builtin_popcountll(own) != task->visible_gpus)
        return;
    for (int i = 0; i < MOST; i++)
        matching.gpu_of[i] = matching.owner[i] = NOBODY;
    for (uint32_t rank = 0; rank < task->tasks; rank++) {
        place(&matching, (int)rank);
        others |= rank == task->local_rank ? 0 : matching.masks[rank];
    }
    task->has_gpus_alone = !(own & others);
    int gpu = matching.gpu_of[task->local_rank];
    if (gpu != NOBODY)
        task->device = (uint32_t)__builtin_popcountll(own & ((UINT64_C(1) << gpu) - 1));
}
