/*
 * Random numbers with no state: element i of a stream is a hash of i. Any rank can compute any
 * weight or sample, so results do not depend on the rank count, and a checkpoint needs only the
 * seed. That makes these functions part of the checkpoint format: never change their values.
 */
#ifndef MLP_RANDOM_H
#define MLP_RANDOM_H

#include <stdint.h>

typedef enum {
    RANDOM_WEIGHTS = 0,
    RANDOM_ORDER = 1,
    RANDOM_INPUTS = 2,
    RANDOM_TEACHER = 3
} random_use_t;

/* Output number `index` of the SplitMix64 generator that starts from `stream`. */
static inline uint64_t random_bits(uint64_t stream, uint64_t index)
{
    uint64_t x = stream + (index + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* `which` is the tensor, epoch or sample. */
static inline uint64_t random_stream(uint64_t seed, random_use_t use, uint64_t which)
{
    return random_bits(random_bits(seed, use), which);
}

/* Uniform in [-1, 1). */
static inline float random_uniform(uint64_t stream, uint64_t index)
{
    return (float)(random_bits(stream, index) >> 40) * 0x1p-23f - 1.0f;
}

#endif
