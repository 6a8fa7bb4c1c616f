#ifndef DDP_CLOCK_H
#define DDP_CLOCK_H

#include <stdint.h>
#include <time.h>

enum { SECOND = 1000 };

/* Milliseconds, the unit of every time in the exchange. */
static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

#endif
