/* The arithmetic of coll.h and of COLL_REPRODUCIBLE, with results worked out by hand. */
#include "tests/ranks/harness.h"
#include "tests/ranks/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { RANKS = 5 };

typedef struct {
    coll_dtype_t dtype;
    coll_op_t op;
    double values[RANKS], result;
} rule_t;

static const rule_t rules[] = {
    /* Rounded once, and to even. */
    {COLL_BFLOAT16, COLL_SUM, {256, 1, 1, 1, 1}, 260},
    {COLL_BFLOAT16, COLL_SUM, {256, 1, 0, 0, 0}, 256},
    {COLL_BFLOAT16, COLL_SUM, {256, 1, 1, 1, 0}, 260},
    {COLL_FLOAT16, COLL_SUM, {2048, 1, 1, 1, 1}, 2052},
    {COLL_BFLOAT16, COLL_AVG, {256, 1, 1, 1, 1}, 52},
    /* The accumulator has float32's range. */
    {COLL_FLOAT16, COLL_SUM, {60000, 60000, -60000, -60000, 1}, 1},
    {COLL_FLOAT16, COLL_AVG, {60000, 60000, 60000, 60000, 60000}, 60000},
    {COLL_FLOAT16, COLL_PROD, {4096, 4096, 0x1p-12, 0x1p-12, 3}, 3},
    {COLL_FLOAT16, COLL_SUM, {65504, 16, 0, 0, 0}, INFINITY},
    /* A division, which differs here from a product with 1/5. */
    {COLL_FLOAT32, COLL_AVG, {9, 0, 0, 0, 0}, 1.8F},
    {COLL_FLOAT64, COLL_AVG, {3, 0, 0, 0, 0}, 0.6},
    {COLL_INT8, COLL_SUM, {127, 1, 0, 0, 0}, -128},
    {COLL_UINT8, COLL_SUM, {255, 255, 3, 0, 0}, 1},
    {COLL_INT32, COLL_SUM, {2147483647, 1, 0, 0, 0}, -2147483648.0},
    {COLL_INT64, COLL_SUM, {0x1p62, 0x1p62, 0, 0, 0}, -0x1p63},
    {COLL_INT8, COLL_PROD, {16, 17, 1, 1, -1}, -16},
    {COLL_INT64, COLL_PROD, {0x1p32, 0x1p32 + 1, 1, 1, 1}, 0x1p32},
    {COLL_INT32, COLL_AVG, {9, 0, 0, 0, 0}, 1},
    {COLL_INT64, COLL_AVG, {-9, 0, 0, 0, 0}, -1},
    {COLL_INT8, COLL_AVG, {100, 100, 0, 0, 0}, -11},
    {COLL_UINT8, COLL_AVG, {200, 200, 100, 0, 0}, 48},
    {COLL_UINT8, COLL_MAX, {200, 100, 0, 0, 0}, 200},
    {COLL_INT8, COLL_MIN, {-100, 100, 0, 0, 0}, -100},
};

static const rule_t rules_of_all_floats[] = {
    {.op = COLL_SUM, {NAN, 1, 2, 3, 4}, NAN},
    {.op = COLL_AVG, {INFINITY, -INFINITY, 2, 3, 4}, NAN},
    {.op = COLL_PROD, {NAN, 0, 2, 3, 4}, NAN},
    {.op = COLL_MIN, {NAN, -INFINITY, 2, 3, 4}, NAN},
    {.op = COLL_MAX, {NAN, INFINITY, 2, 3, 4}, NAN},
    {.op = COLL_MIN, {-0.0, 0, 0, 0, 0}, -0.0},
    {.op = COLL_MAX, {0, -0.0, -0.0, -0.0, -0.0}, 0},
    {.op = COLL_SUM, {-0.0, -0.0, -0.0, -0.0, -0.0}, -0.0},
};

/* Rank r's element i is values[(r + i) % 5], so each value visits each rank and SIMD lane. */
static void check_rule(const rule_t *rule, size_t count)
{
    coll_dtype_t dtype = rule->dtype;
    void *buffer = allocate(count * types[dtype].bytes);
    for (size_t i = 0; i < count; i++)
        element_store(buffer, dtype, i, element_encode(dtype, rule->values[(rank + i) % RANKS]));
    MUST(coll_allreduce(world, buffer, buffer, count, dtype, rule->op));
    for (size_t i = 0; i < count; i++) {
        uint64_t got = element_load(buffer, dtype, i);
        CHECK(element_alike(dtype, got, element_encode(dtype, rule->result)),
              "%s %s of %g, %g, ...: element %zu of %zu is 0x%" PRIx64 ", not %g",
              types[dtype].name, op_names[rule->op], rule->values[0], rule->values[1], i, count,
              got, rule->result);
    }
    free(buffer);
}

static void stated_rules(void)
{
    CHECK(size == RANKS, "this needs %d ranks", RANKS);
    for (size_t count = 5; count < 20000; count *= 55) {
        for (size_t i = 0; i < LENGTH(rules); i++)
            check_rule(&rules[i], count);
        for (size_t i = 0; i < LENGTH(rules_of_all_floats); i++) {
            rule_t rule = rules_of_all_floats[i];
            for (rule.dtype = COLL_FLOAT16; rule.dtype <= COLL_FLOAT64; rule.dtype++)
                check_rule(&rule, count);
        }
    }
}

/* The order written out, so that it does not rest on the reference alone. */
static float sum_in_order(const float *v)
{
    switch (size) {
    case 3:
        return (v[0] + v[1]) + v[2];
    case 4:
        return (v[0] + v[1]) + (v[2] + v[3]);
    case 5:
        return ((v[0] + v[1]) + v[2]) + (v[3] + v[4]);
    case 6:
        return ((v[0] + v[1]) + (v[2] + v[3])) + (v[4] + v[5]);
    default:
        CHECK(size == 7, "this needs 3 to 7 ranks");
        return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + v[6]);
    }
}

static float rough_value(int owner, size_t i)
{
    return (float)(int32_t)mix(owner, i) / (float)(1 + mix(i, owner) % 1000);
}

/* One tensor, and the same values cut into pieces of growing length. */
static void whole_and_pieces(void)
{
    enum { COUNT = 40001 };
    static float input[COUNT], whole[COUNT], pieces[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        pieces[i] = input[i] = rough_value(rank, i);
    MUST(coll_allreduce(world, input, whole, COUNT, COLL_FLOAT32, COLL_SUM));
    for (size_t at = 0, n = 1; at < COUNT; at += n, n = 2 * n + 1)
        MUST(coll_allreduce(world, pieces + at, pieces + at, at + n < COUNT ? n : COUNT - at,
                            COLL_FLOAT32, COLL_SUM));
    for (size_t i = 0; i < COUNT; i++) {
        float values[MAX_RANKS] = {0};
        for (int r = 0; r < size; r++)
            values[r] = rough_value(r, i);
        float sum = sum_in_order(values);
        CHECK(whole[i] == sum && pieces[i] == sum, "element %zu is %a whole and %a cut, not %a", i,
              whole[i], pieces[i], sum);
    }
}

/* On x86 the caller flushes subnormals, as it does under -ffast-math. */
static void subnormals_are_kept(void)
{
    enum { COUNT = 1001, FLUSH_AND_READ_AS_ZERO = 0x8040 };
    uint64_t buffer[COUNT];
#ifdef __x86_64__
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | FLUSH_AND_READ_AS_ZERO);
#endif
    for (coll_dtype_t dtype = COLL_FLOAT16; dtype <= COLL_FLOAT64; dtype++) {
        for (size_t i = 0; i < COUNT; i++)
            element_store(buffer, dtype, i, rank + 1);
        MUST(coll_allreduce(world, buffer, buffer, COUNT, dtype, COLL_SUM));
        for (size_t i = 0; i < COUNT; i++)
            CHECK(element_load(buffer, dtype, i) == (uint64_t)triangle(size),
                  "%s element %zu is 0x%" PRIx64, types[dtype].name, i,
                  element_load(buffer, dtype, i));
    }
#ifdef __x86_64__
    CHECK((_mm_getcsr() & FLUSH_AND_READ_AS_ZERO) == FLUSH_AND_READ_AS_ZERO,
          "the caller's floating-point mode changed");
    _mm_setcsr(mode);
#endif
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {SCENARIO(stated_rules), SCENARIO(whole_and_pieces),
                                     SCENARIO(subnormals_are_kept)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}
