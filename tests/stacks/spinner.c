/* Stands in for libcuda and libnccl, under those names: it spins as they do, and needs no GPU. */
#include "tests/stacks/scenes.h"

#include <time.h>

int synchronize(const char *scene);

int synchronize(const char *scene)
{
    while (held(scene))
        for (int i = 0; i < 20000; i++)
            clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    return 0;
}
