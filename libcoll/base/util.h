/* Arithmetic, hashing and the clock. */
#ifndef COLL_BASE_UTIL_H
#define COLL_BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { CACHE_LINE = 64, HOST_BYTES = 72 };
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t unit)
{
    return divide_up(value, unit) * unit;
}

/* One-to-one in each argument, so histories that differ in one value never collide. */
static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hash_step(hash, ((const unsigned char *)data)[i] + 1U);
    return hash;
}

static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
