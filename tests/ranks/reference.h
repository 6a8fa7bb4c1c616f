/* A serial model of libcoll's arithmetic, which shares no code with it. Elements are their bits. */
#ifndef TESTS_RANKS_REFERENCE_H
#define TESTS_RANKS_REFERENCE_H

#include <coll.h>
#include <stdint.h>

enum { TYPE_COUNT = 8, OP_COUNT = 8, MAX_RANKS = 64 };

typedef struct {
    const char *name;
    size_t bytes;
    int fraction_bits; /* 0 for integers */
} type_t;

extern const type_t types[TYPE_COUNT];
extern const char *const op_names[OP_COUNT];

uint64_t element_load(const void *buffer, coll_dtype_t dtype, size_t i);
void element_store(void *buffer, coll_dtype_t dtype, size_t i, uint64_t bits);

/* Floating types round to nearest even, and integers wrap. */
uint64_t element_encode(coll_dtype_t dtype, double value);

/* Equal bits, or two NaNs. */
bool element_alike(coll_dtype_t dtype, uint64_t a, uint64_t b);

/* A value of rank `owner` such that the ranks' values give one result in any order. */
uint64_t element_tame(coll_dtype_t dtype, coll_op_t op, int owner, uint64_t random);

/* Any value, often one that cancels, overflows, is subnormal or is a NaN with a payload. */
uint64_t element_wild(coll_dtype_t dtype, uint64_t random);

/* Reduces one value of each rank in the reproducible order. */
uint64_t reference_reduce(coll_dtype_t dtype, coll_op_t op, const uint64_t *values, int ranks);

#endif
