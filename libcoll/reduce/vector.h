/*
 * Vector types of a SIMD level, which first defines VECTOR_BYTES and TARGET (a function attribute).
 * Casts between them keep the bits.
 */
#ifndef COLL_REDUCE_VECTOR_H
#define COLL_REDUCE_VECTOR_H

#include <stdbool.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define VECTOR __attribute__((vector_size(VECTOR_BYTES)))

typedef int8_t VECTOR i8_t;
typedef uint8_t VECTOR u8_t;
typedef uint16_t VECTOR u16_t;
typedef int32_t VECTOR i32_t;
typedef uint32_t VECTOR u32_t;
typedef int64_t VECTOR i64_t;
typedef uint64_t VECTOR u64_t;
typedef float VECTOR f32_t;
typedef double VECTOR f64_t;

typedef u32_t bits_t;                                                   /* lanes of any type */
typedef uint16_t __attribute__((vector_size(VECTOR_BYTES / 2))) half_t; /* as many lanes as f32_t */

/* Lane by lane, `mask ? yes : no`, where the mask is a comparison of vectors like `yes`. */
#define CHOOSE(mask, yes, no) \
    ((bits_t)(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

#endif
