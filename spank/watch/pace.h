/* A clock that stands still while this process does, so that a suspended job has not waited. */
#ifndef DDP_PACE_H
#define DDP_PACE_H

#include "spank/base/clock.h"

/* Milliseconds, far from 0. Must be called at least once a second. */
int64_t pace_now(void);

/* The time since then, up to 24 days, which is also what 0 gives. */
static inline uint32_t pace_since(int64_t then)
{
    int64_t length = pace_now() - then;
    return length < 0 ? 0 : length < INT32_MAX ? (uint32_t)length : INT32_MAX;
}

#endif
