/* Repeating inputs whose reduction is exact in any order, and as quick to write as a copy. */
#ifndef BENCH_PATTERN_H
#define BENCH_PATTERN_H

#include <coll.h>
#include <stdint.h>

/* A prime, so that a chunk which lands in the wrong place differs from the right one. */
enum { PATTERN_PERIOD = 251 };

typedef struct {
    size_t width;
    char bytes[sizeof(double) * 2 * PATTERN_PERIOD]; /* twice, so that any phase is contiguous */
} pattern_t;

size_t element_bytes(coll_dtype_t dtype);

/* The reduction of the inputs of `ranks` ranks from `first` on; for one rank, its input. */
void pattern_make(pattern_t *pattern, coll_dtype_t dtype, coll_op_t op, int first, int ranks);

/* In both, the array's first element is element `phase` of the pattern. */
void pattern_write(const pattern_t *pattern, size_t phase, void *array, size_t count);
int64_t pattern_count_wrong(const pattern_t *pattern, size_t phase, const void *array,
                            size_t count);

#endif
