#include "libcoll/tools/bench/pattern.h"

#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"

#include <string.h>

size_t element_bytes(coll_dtype_t dtype)
{
    return dtype_bytes(dtype);
}

static int64_t input_value(coll_op_t op, int rank, int index)
{
    uint64_t random = hash_step(hash_step(1, rank), index);
    if (op == COLL_PROD) /* one factor of 3 shows a lost rank, and cannot overflow */
        return (rank == index % 16 ? 3 : 1) * (random & 1 ? INT64_C(1) : -1);
    return (int64_t)(random % 100);
}

static int64_t apply(coll_op_t op, int64_t a, int64_t b)
{
    if (op == COLL_MIN || op == COLL_MAX)
        return (a < b) == (op == COLL_MIN) ? a : b;
    return op == COLL_PROD ? a * b : a + b;
}

/* Rounds to nearest even. No value here is subnormal. */
static uint16_t to_16_bits(coll_dtype_t dtype, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (dtype == COLL_BFLOAT16 || value == 0)
        return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    uint32_t rebiased = (bits & 0x7fffffff) - (112U << 23);
    return min_size((rebiased + 0xfff + (bits >> 13 & 1)) >> 13, 0x7c00) | (bits >> 16 & 0x8000);
}

static void encode(char *out, coll_dtype_t dtype, int64_t value, int divisor)
{
    float single = (float)value / (float)divisor;
    const void *encoded[] = {
        [COLL_INT8] = &(int8_t){(int8_t)((int8_t)value / divisor)},
        [COLL_UINT8] = &(uint8_t){(uint8_t)value / divisor},
        [COLL_INT32] = &(int32_t){(int32_t)value / divisor},
        [COLL_INT64] = &(int64_t){value / divisor},
        [COLL_FLOAT16] = &(uint16_t){to_16_bits(COLL_FLOAT16, single)},
        [COLL_BFLOAT16] = &(uint16_t){to_16_bits(COLL_BFLOAT16, single)},
        [COLL_FLOAT32] = &single,
        [COLL_FLOAT64] = &(double){(double)value / divisor},
    };
    memcpy(out, encoded[dtype], dtype_bytes(dtype));
}

void pattern_make(pattern_t *pattern, coll_dtype_t dtype, coll_op_t op, int first, int ranks)
{
    size_t width = pattern->width = dtype_bytes(dtype);
    for (int index = 0; index < PATTERN_PERIOD; index++) {
        int64_t value = input_value(op, first, index);
        for (int rank = first + 1; rank < first + ranks; rank++)
            value = apply(op, value, input_value(op, rank, index));
        encode(pattern->bytes + index * width, dtype, value, op == COLL_AVG ? ranks : 1);
    }
    memcpy(pattern->bytes + PATTERN_PERIOD * width, pattern->bytes, PATTERN_PERIOD * width);
}

void pattern_write(const pattern_t *pattern, size_t phase, void *array, size_t count)
{
    const char *period = pattern->bytes + phase % PATTERN_PERIOD * pattern->width;
    for (size_t done = 0; done < count; done += PATTERN_PERIOD)
        memcpy((char *)array + done * pattern->width, period,
               min_size(PATTERN_PERIOD, count - done) * pattern->width);
}

int64_t pattern_count_wrong(const pattern_t *pattern, size_t phase, const void *array, size_t count)
{
    size_t width = pattern->width;
    const char *period = pattern->bytes + phase % PATTERN_PERIOD * width;
    int64_t wrong = 0;
    for (size_t done = 0; done < count; done += PATTERN_PERIOD) {
        const char *piece = (const char *)array + done * width;
        size_t bytes = min_size(PATTERN_PERIOD, count - done) * width;
        if (memcmp(piece, period, bytes) != 0)
            for (size_t at = 0; at < bytes; at += width)
                wrong += memcmp(piece + at, period + at, width) != 0;
    }
    return wrong;
}
