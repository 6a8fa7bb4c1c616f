/* The programs' half of look.bash. */
#ifndef TEST_SCENES_H
#define TEST_SCENES_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline void announce(const char *scene)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", getenv("SCENES"), scene);
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    fprintf(file, "%d", getpid());
    fclose(file);
}

static inline bool held(const char *scene)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s.go", getenv("SCENES"), scene);
    return access(path, F_OK) != 0;
}

/* The waiter goes ahead, and the other rank follows when the test says so. */
static inline void meet(const char *scene, bool waiter)
{
    if (waiter)
        announce(scene);
    while (!waiter && held(scene))
        usleep(10000);
}

#endif
