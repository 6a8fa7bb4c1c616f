/* Scalar reductions that share no code with the kernels. Values are the bits of one element. */
#ifndef TESTS_REDUCE_REFERENCE_H
#define TESTS_REDUCE_REFERENCE_H

#include "libcoll/reduce/reduce.h"

#include <stdint.h>

/* The type in which plain or partial values of `dtype` are stored. */
coll_dtype_t type_of(coll_dtype_t dtype, bool partial);

/* The nearest value of a floating-point type. */
uint64_t encode(coll_dtype_t dtype, double value);

/* Drops the bits that the type does not have. */
uint64_t wrap(coll_dtype_t dtype, uint64_t bits);

/* `partial` says what `bits` is already. */
uint64_t to_partial(coll_dtype_t dtype, uint64_t bits, bool partial);

/* These take partial values. fixed_order overwrites its own. */
uint64_t combine(const reducer_t *reducer, uint64_t a, uint64_t b);
uint64_t fixed_order(const reducer_t *reducer, uint64_t *values, int n);
uint64_t finish(const reducer_t *reducer, uint64_t bits, unsigned flags);

#endif
