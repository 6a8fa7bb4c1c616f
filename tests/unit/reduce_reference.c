#include "tests/unit/reduce_reference.h"

#include "libcoll/base/signature.h"

#include <math.h>

typedef struct {
    int exponent_bits, fraction_bits;
} format_t;

static const format_t formats[] = {[COLL_FLOAT16] = {5, 10},
                                   [COLL_BFLOAT16] = {8, 7},
                                   [COLL_FLOAT32] = {8, 23},
                                   [COLL_FLOAT64] = {11, 52}};

static double decode(coll_dtype_t dtype, uint64_t bits)
{
    format_t format = formats[dtype];
    int top = (1 << format.exponent_bits) - 1, exponent = (int)(bits >> format.fraction_bits & top);
    uint64_t one = UINT64_C(1) << format.fraction_bits, fraction = bits % one;
    double value = ldexp((double)(exponent ? one + fraction : fraction),
                         (exponent ? exponent : 1) - top / 2 - format.fraction_bits);
    if (exponent == top)
        value = fraction ? NAN : INFINITY;
    return bits >> (format.exponent_bits + format.fraction_bits) ? -value : value;
}

uint64_t encode(coll_dtype_t dtype, double value)
{
    format_t format = formats[dtype];
    int top = (1 << format.exponent_bits) - 1, lowest = 1 - top / 2;
    uint64_t one = UINT64_C(1) << format.fraction_bits, bits = top * one;
    if (isnan(value))
        return bits + one / 2;
    int exponent = fabs(value) < ldexp(1, lowest) ? lowest : ilogb(value);
    if (exponent <= top / 2)
        bits = (exponent - lowest) * one +
               (uint64_t)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
    return signbit(value) ? bits + (top + 1) * one : bits;
}

coll_dtype_t type_of(coll_dtype_t dtype, bool partial)
{
    return partial && dtype_bytes(dtype) == 2 ? COLL_FLOAT32 : dtype;
}

static int64_t integer(coll_dtype_t dtype, uint64_t bits)
{
    int unused = dtype == COLL_UINT8 ? 0 : 64 - 8 * (int)dtype_bytes(dtype);
    return (int64_t)(bits << unused) >> unused;
}

uint64_t wrap(coll_dtype_t dtype, uint64_t bits)
{
    return bits & UINT64_MAX >> (64 - 8 * dtype_bytes(dtype));
}

uint64_t to_partial(coll_dtype_t dtype, uint64_t bits, bool partial)
{
    if (dtype < COLL_FLOAT16)
        return bits;
    return encode(type_of(dtype, true), decode(type_of(dtype, partial), bits));
}

/* A double holds over twice the digits of a float, so rounding through it changes nothing. */
uint64_t combine(const reducer_t *reducer, uint64_t a, uint64_t b)
{
    coll_dtype_t type = type_of(reducer->dtype, true);
    coll_op_t op = reducer->op;
    if (type < COLL_FLOAT16) {
        if (op == COLL_MIN || op == COLL_MAX)
            return (integer(type, a) < integer(type, b)) == (op == COLL_MIN) ? a : b;
        return wrap(type, op == COLL_PROD ? a * b : a + b);
    }
    double x = decode(type, a), y = decode(type, b);
    if (isnan(x) || isnan(y))
        return encode(type, NAN);
    if (op == COLL_MIN || op == COLL_MAX)
        return (x < y || (x == y && signbit(x))) == (op == COLL_MIN) ? a : b;
    return encode(type, op == COLL_PROD ? x * y : x + y);
}

uint64_t finish(const reducer_t *reducer, uint64_t bits, unsigned flags)
{
    coll_dtype_t dtype = reducer->dtype, type = type_of(dtype, true);
    int divisor = reducer->op == COLL_AVG ? reducer->ranks : 1;
    if (!(flags & REDUCE_FINISH))
        return bits;
    if (dtype < COLL_FLOAT16)
        return wrap(dtype, integer(dtype, bits) / divisor);
    return encode(dtype, decode(type, encode(type, decode(type, bits) / divisor)));
}

uint64_t fixed_order(const reducer_t *reducer, uint64_t *values, int n)
{
    int leaves = 1;
    while (2 * leaves <= n)
        leaves *= 2;
    int pairs = n - leaves;
    for (size_t i = 0; i < (size_t)leaves; i++)
        values[i] = i < (size_t)pairs ? combine(reducer, values[2 * i], values[2 * i + 1])
                                      : values[i + pairs];
    for (; leaves > 1; leaves /= 2)
        for (size_t i = 0; i < (size_t)leaves / 2; i++)
            values[i] = combine(reducer, values[2 * i], values[2 * i + 1]);
    return values[0];
}
