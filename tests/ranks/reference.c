#include "tests/ranks/reference.h"

#include "tests/ranks/harness.h"

#include <math.h>
#include <string.h>

const type_t types[TYPE_COUNT] = {
    [COLL_INT8] = {"int8", 1, 0},        [COLL_UINT8] = {"uint8", 1, 0},
    [COLL_INT32] = {"int32", 4, 0},      [COLL_INT64] = {"int64", 8, 0},
    [COLL_FLOAT16] = {"float16", 2, 10}, [COLL_BFLOAT16] = {"bfloat16", 2, 7},
    [COLL_FLOAT32] = {"float32", 4, 23}, [COLL_FLOAT64] = {"float64", 8, 52},
};
const char *const op_names[OP_COUNT] = {"sum", "avg", "prod", "min", "max", "band", "bor", "bxor"};

static uint64_t sign_bit(coll_dtype_t dtype)
{
    return UINT64_C(1) << (8 * types[dtype].bytes - 1);
}

static uint64_t cut(coll_dtype_t dtype, uint64_t bits)
{
    return bits & (2 * sign_bit(dtype) - 1);
}

static uint64_t infinity_bits(coll_dtype_t dtype)
{
    return sign_bit(dtype) - (UINT64_C(1) << types[dtype].fraction_bits);
}

static int exponent_bias(coll_dtype_t dtype)
{
    return (int)(infinity_bits(dtype) >> (types[dtype].fraction_bits + 1));
}

uint64_t element_load(const void *buffer, coll_dtype_t dtype, size_t i)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)buffer + i * types[dtype].bytes, types[dtype].bytes);
    return bits;
}

void element_store(void *buffer, coll_dtype_t dtype, size_t i, uint64_t bits)
{
    memcpy((char *)buffer + i * types[dtype].bytes, &bits, types[dtype].bytes);
}

static double decode(coll_dtype_t dtype, uint64_t bits)
{
    int fraction_bits = types[dtype].fraction_bits;
    uint64_t magnitude = bits & ~sign_bit(dtype);
    double value = magnitude > infinity_bits(dtype) ? NAN : INFINITY;
    if (magnitude < infinity_bits(dtype)) {
        uint64_t binade = magnitude >> fraction_bits ? (magnitude >> fraction_bits) - 1 : 0;
        value = ldexp((double)(magnitude - (binade << fraction_bits)),
                      (int)binade + 1 - exponent_bias(dtype) - fraction_bits);
    }
    return bits & sign_bit(dtype) ? -value : value;
}

uint64_t element_encode(coll_dtype_t dtype, double value)
{
    int fraction_bits = types[dtype].fraction_bits;
    if (!fraction_bits)
        return cut(dtype, (uint64_t)(int64_t)value);
    uint64_t infinity = infinity_bits(dtype), sign = signbit(value) ? sign_bit(dtype) : 0;
    if (isnan(value))
        return infinity | UINT64_C(1) << (fraction_bits - 1);
    int bias = exponent_bias(dtype), exponent = ilogb(value);
    if (exponent > bias)
        return sign | infinity;
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    uint64_t units = (uint64_t)rint(ldexp(fabs(value), fraction_bits - exponent));
    return sign | (((uint64_t)(exponent + bias - 1) << fraction_bits) + units);
}

bool element_alike(coll_dtype_t dtype, uint64_t a, uint64_t b)
{
    return a == b ||
           (types[dtype].fraction_bits && isnan(decode(dtype, a)) && isnan(decode(dtype, b)));
}

uint64_t element_tame(coll_dtype_t dtype, coll_op_t op, int owner, uint64_t random)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
    static const double factors[] = {1, -1, 2, -0.5, 3, -1.5};
    if (!types[dtype].fraction_bits || op == COLL_MIN || op == COLL_MAX)
        return element_wild(dtype, random);
    if (draw(&random, 200) == 0)
        return element_encode(dtype, specials[draw(&random, LENGTH(specials))]);
    if (op == COLL_PROD) /* float32 holds 3^15 exactly */
        return element_encode(dtype, factors[draw(&random, owner < 15 ? LENGTH(factors) : 4)]);
    /* Exact in float32, while the 16-bit types would lose bits of a partial sum. */
    return element_encode(dtype, (double)draw(&random, 4001) - 2000);
}

uint64_t element_wild(coll_dtype_t dtype, uint64_t random)
{
    if (!types[dtype].fraction_bits)
        return cut(dtype, random | (random % 64 != 0)); /* mostly odd, or products end as 0 */
    uint64_t sign = random & sign_bit(dtype), fraction = cut(dtype, random) & ~infinity_bits(dtype);
    size_t kind = draw(&random, 100);
    if (kind < 1)
        return infinity_bits(dtype) | (draw(&random, 2) ? fraction : sign);
    if (kind < 4)
        return cut(dtype, random);
    if (kind < 8)
        return kind < 6 ? fraction : sign;
    if (kind < 30)
        return sign | element_encode(dtype, dtype == COLL_BFLOAT16 ? 0x1p24 : 0x1p15);
    return fraction | element_encode(dtype, ldexp(1, (int)draw(&random, 12) - 9));
}

static uint64_t reduce_integers(coll_dtype_t dtype, coll_op_t op, const uint64_t *values, int ranks)
{
    /* Flipping this bit orders signed values like unsigned ones. */
    uint64_t flip = dtype == COLL_UINT8 ? 0 : sign_bit(dtype), result = values[0];
    for (int r = 1; r < ranks; r++) {
        if (op == COLL_PROD)
            result *= values[r];
        else if (op == COLL_SUM || op == COLL_AVG)
            result += values[r];
        else if (op == COLL_BAND)
            result &= values[r];
        else if (op == COLL_BOR)
            result |= values[r];
        else if (op == COLL_BXOR)
            result ^= values[r];
        else if (((values[r] ^ flip) < (result ^ flip)) == (op == COLL_MIN))
            result = values[r];
    }
    if (op == COLL_AVG)
        result = (uint64_t)((int64_t)((cut(dtype, result) ^ flip) - flip) / ranks);
    return cut(dtype, result);
}

/* One operation in double, rounded to float, equals that operation in float. */
static double to_accumulator(coll_dtype_t dtype, double value)
{
    return dtype == COLL_FLOAT64 ? value : (float)value;
}

static double combine(coll_dtype_t dtype, coll_op_t op, double a, double b)
{
    if (op != COLL_MIN && op != COLL_MAX)
        return to_accumulator(dtype, op == COLL_PROD ? a * b : a + b);
    if (isnan(a) || isnan(b))
        return NAN;
    bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == (op == COLL_MIN) ? a : b;
}

uint64_t reference_reduce(coll_dtype_t dtype, coll_op_t op, const uint64_t *values, int ranks)
{
    if (!types[dtype].fraction_bits)
        return reduce_integers(dtype, op, values, ranks);
    int width = 1;
    while (2 * width <= ranks)
        width *= 2;
    double level[MAX_RANKS];
    for (int i = 0; i < width; i++) {
        level[i] = decode(dtype, *values++);
        if (i < ranks - width)
            level[i] = combine(dtype, op, level[i], decode(dtype, *values++));
    }
    for (int step = 1; step < width; step *= 2)
        for (int i = 0; i < width; i += 2 * step)
            level[i] = combine(dtype, op, level[i], level[i + step]);
    return element_encode(dtype, to_accumulator(dtype, op == COLL_AVG ? level[0] / ranks : *level));
}
