/* The vocabulary in which algorithms are written. */
#ifndef COLL_ALGO_STEPS_H
#define COLL_ALGO_STEPS_H

#include "libcoll/algo/algo.h"

static inline span_t span(place_t place, int first, int count)
{
    return (span_t){place, first, count};
}

static inline void step_send(step_t *step, int to, span_t what)
{
    step->to = to;
    step->send = what;
}

static inline void step_store(step_t *step, int from, span_t into)
{
    step->action = STORE;
    step->from = from;
    step->sent_from = into.place;
    step->into = into;
}

static inline void step_combine(step_t *step, int from, place_t sent_from, place_t with,
                                span_t into)
{
    step->action = COMBINE;
    step->from = from;
    step->sent_from = sent_from;
    step->with = span(with, into.first, into.count);
    step->into = into;
}

static inline void step_copy(step_t *step, span_t source, span_t into)
{
    step->action = COPY;
    step->with = source;
    step->into = into;
}

/* For values from -size to 2 * size - 1. */
static inline int wrap(int value, int size)
{
    if (value < 0)
        return value + size;
    return value >= size ? value - size : value;
}

static inline int min_int(int a, int b)
{
    return a < b ? a : b;
}

static inline int floor_log2(int size)
{
    return 31 - __builtin_clz((unsigned)size);
}

static inline int ceil_log2(int size)
{
    return size == 1 ? 0 : floor_log2(size - 1) + 1;
}

static inline int one_block(int size)
{
    (void)size;
    return 1;
}

static inline int block_per_rank(int size)
{
    return size;
}

static inline int all_but_one(int size)
{
    return size - 1;
}

#endif
