/* Every SIMD level must give the bits of a scalar reference, and so those of each other. */
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/reduce/float_mode.h"
#include "libcoll/reduce/reduce.h"
#include "tests/unit/reduce_reference.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { TYPES = 8, OPS = 5, MOST = 1400, PATTERNS = 1 << 16, GUARD = 0xa5, MOST_SOURCES = 37 };
enum { ROOM = MOST * 8 + 2 * CACHE_LINE };

static uint64_t random_bits(void)
{
    static uint64_t state;
    return hash_step(1, ++state);
}

static size_t below(size_t limit)
{
    return random_bits() % limit;
}

static uint64_t get(coll_dtype_t dtype, const char *array, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, array + index * dtype_bytes(dtype), dtype_bytes(dtype));
    return bits;
}

static void put(coll_dtype_t dtype, char *array, size_t index, uint64_t bits)
{
    memcpy(array + index * dtype_bytes(dtype), &bits, dtype_bytes(dtype));
}

/* Edges, any bits, and values of like size whose sum depends on the order. */
static uint64_t random_element(coll_dtype_t dtype, size_t edges_in_64)
{
    static const double edges[] = {
        0,       INFINITY,     NAN,      1,        0x1p-24,   0x1p-25,      0x1p-14,
        65504,   65520,        FLT_MIN,  FLT_MAX,  0x1p-133,  FLT_TRUE_MIN, DBL_MIN,
        DBL_MAX, DBL_TRUE_MIN, 0x1.01p0, 0x1.03p0, 0x1.002p0, 0x1.006p0};
    size_t kind = below(64);
    if (dtype < COLL_FLOAT16) {
        uint64_t edge = (below(2) << (8 * dtype_bytes(dtype) - 1)) + below(3) - 1;
        return wrap(dtype, kind < edges_in_64 ? edge : random_bits());
    }
    if (kind < edges_in_64)
        return encode(dtype, edges[below(sizeof edges / sizeof *edges)] * (below(2) ? 1 : -1));
    if (kind < 2 * edges_in_64)
        return wrap(dtype, random_bits());
    return encode(dtype, ldexp((double)(int64_t)random_bits(), -58 - (int)below(12)));
}

/* An array that starts on a line, on an element or anywhere, between guard bytes. */
typedef struct {
    _Alignas(CACHE_LINE) char room[ROOM];
} buffer_t;

static char *place(buffer_t *buffer)
{
    memset(buffer->room, GUARD, ROOM);
    size_t offsets[] = {0, below(8) * 8, below(CACHE_LINE)};
    return buffer->room + CACHE_LINE + offsets[below(3)];
}

static void expect(const reducer_t *reducer, unsigned flags, const char *array,
                   const uint64_t *expected, size_t count)
{
    coll_dtype_t type = type_of(reducer->dtype, !(flags & REDUCE_FINISH));
    for (size_t i = 0; i < count; i++)
        if (get(type, array, i) != expected[i])
            fail_msg(
                "level %d, type %d, operator %d, flags %u: element %zu of %zu is %llx, not %llx",
                reducer->level, reducer->dtype, reducer->op, flags, i, count,
                (unsigned long long)get(type, array, i), (unsigned long long)expected[i]);
}

static void expect_guards(const char *array, size_t bytes)
{
    assert_int_equal((uint8_t)array[-1], GUARD);
    assert_int_equal((uint8_t)array[bytes], GUARD);
}

static size_t random_count(void)
{
    return below(4) ? below(150) : below(MOST - 8);
}

/* The caller's mode in the tests that set one. The reference always runs in the default. */
static uint64_t caller_mode = FLOAT_MODE_DEFAULT;

static void check_pair(const reducer_t *reducer, unsigned flags, bool overlap)
{
    static buffer_t buffers[4];
    static uint64_t expected[MOST];
    coll_dtype_t dtype = reducer->dtype;
    coll_dtype_t a_type = type_of(dtype, flags & REDUCE_A_PARTIAL);
    coll_dtype_t b_type = type_of(dtype, flags & REDUCE_B_PARTIAL);
    size_t count = random_count(), width = dtype_bytes(type_of(dtype, !(flags & REDUCE_FINISH)));
    char *out = place(&buffers[0]), *copy = below(2) ? place(&buffers[1]) : NULL;
    char *a = place(&buffers[2]), *b = below(5) ? place(&buffers[3]) : NULL;
    if (overlap) {
        a = width > dtype_bytes(a_type) ? out + 2 * count : out;
        copy = b;
    }
    for (size_t i = 0; i < count; i++) {
        put(a_type, a, i, random_element(a_type, 16));
        expected[i] = to_partial(dtype, get(a_type, a, i), flags & REDUCE_A_PARTIAL);
        if (b) {
            put(b_type, b, i, random_element(b_type, 16));
            expected[i] = combine(reducer, expected[i],
                                  to_partial(dtype, get(b_type, b, i), flags & REDUCE_B_PARTIAL));
        }
        expected[i] = finish(reducer, expected[i], flags);
    }
    float_mode_set(caller_mode);
    reduce_pair(reducer, out, copy, a, b, count, flags);
    assert_int_equal(float_mode_get(), caller_mode);
    float_mode_set(FLOAT_MODE_DEFAULT);
    char *outs[] = {out, flags & REDUCE_FINISH ? copy : NULL};
    for (int i = 0; i < 2 && outs[i]; i++) {
        expect(reducer, flags, outs[i], expected, count);
        if (!overlap)
            expect_guards(outs[i], count * width);
    }
}

static void check_many(const reducer_t *reducer, int n, unsigned flags)
{
    static buffer_t buffers[MOST_SOURCES + 4];
    static uint64_t expected[MOST];
    coll_dtype_t dtype = reducer->dtype;
    size_t count = below(2) ? random_count() : (size_t)MOST / n;
    int out_count = 1 + (int)below(4);
    void *sources[MOST_SOURCES], *outs[4];
    for (int k = 0; k < n; k++)
        sources[k] = place(&buffers[k]);
    for (int k = 0; k < out_count; k++)
        outs[k] = flags & REDUCE_FINISH && k < n && below(2) ? sources[n - 1 - k]
                                                             : place(&buffers[n + k]);
    for (size_t i = 0; i < count; i++) {
        uint64_t values[MOST_SOURCES];
        for (int k = 0; k < n; k++) {
            put(dtype, sources[k], i, random_element(dtype, 1));
            values[k] = to_partial(dtype, get(dtype, sources[k], i), false);
        }
        expected[i] = finish(reducer, fixed_order(reducer, values, n), flags);
    }
    float_mode_set(caller_mode);
    reduce_many(reducer, outs, out_count, (const void *const *)sources, n, count, flags);
    float_mode_set(FLOAT_MODE_DEFAULT);
    for (int k = 0; k < out_count; k++) {
        expect(reducer, flags, outs[k], expected, count);
        expect_guards(outs[k], count * dtype_bytes(type_of(dtype, !(flags & REDUCE_FINISH))));
    }
}

static void for_each_reducer(void (*check)(const reducer_t *))
{
    static const int ranks[] = {1, 2, 3, 7, 300, 65536};
    for (simd_level_t level = 0; level <= reduce_level(SIMD_AVX512); level++)
        for (int i = 0; i < TYPES * OPS; i++)
            check(&(reducer_t){level, i / OPS, i % OPS, ranks[1 + below(5) - (below(8) == 0)]});
}

static void check_pairs(const reducer_t *reducer)
{
    for (unsigned i = 0; i < 64; i++)
        check_pair(reducer, i % 16, i >= 32);
}

static void check_trees(const reducer_t *reducer)
{
    static const int sources[] = {1, 2, 2, 3, 4, 5, 6, 7, 8, 15, MOST_SOURCES};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++)
        check_many(reducer, sources[i], (below(4) ? REDUCE_FINISH : 0) | below(2) * REDUCE_STREAM);
}

static void pairs_match_the_reference_also_overlapping(void **state)
{
    (void)state;
    for_each_reducer(check_pairs);
}

static void many_sources_add_in_the_fixed_order(void **state)
{
    (void)state;
    for_each_reducer(check_trees);
}

static void check_both_calls(const reducer_t *reducer)
{
    for (unsigned flags = 0; flags < 8; flags++)
        check_pair(reducer, flags, false);
    check_many(reducer, 3, REDUCE_FINISH);
}

static void the_callers_rounding_and_flushing_change_nothing(void **state)
{
    (void)state;
    fesetround(FE_UPWARD);
#if defined(__x86_64__)
    float_mode_set(float_mode_get() | 0x8040); /* flush to zero, and denormals are zero */
#elif defined(__aarch64__)
    float_mode_set(float_mode_get() | 1 << 24);
#endif
    caller_mode = float_mode_get();
    fesetenv(FE_DFL_ENV);
    assert_int_not_equal(caller_mode, FLOAT_MODE_DEFAULT);
    for_each_reducer(check_both_calls);
    caller_mode = FLOAT_MODE_DEFAULT;
}

static void every_16_bit_pattern_is_right(void **state)
{
    (void)state;
    static uint16_t a[PATTERNS], b[PATTERNS], out[PATTERNS];
    static uint64_t expected[PATTERNS];
    for (int i = 0; i < 2 * OPS; i++) {
        reducer_t reducer = {SIMD_PORTABLE, COLL_FLOAT16 + i / OPS, i % OPS, 3};
        for (size_t k = 0; k < PATTERNS; k++) {
            a[k] = k;
            b[k] = k ^ (random_bits() & 0x87ff); /* close in size, so that ties are common */
            uint64_t result = combine(&reducer, to_partial(reducer.dtype, a[k], false),
                                      to_partial(reducer.dtype, b[k], false));
            expected[k] = finish(&reducer, result, REDUCE_FINISH);
        }
        for (; reducer.level <= reduce_level(SIMD_AVX512); reducer.level++) {
            reduce_pair(&reducer, out, NULL, a, b, PATTERNS, REDUCE_FINISH);
            expect(&reducer, REDUCE_FINISH, (char *)out, expected, PATTERNS);
            reduce_pair(&reducer, out, NULL, b, a, PATTERNS, REDUCE_FINISH);
            expect(&reducer, REDUCE_FINISH, (char *)out, expected, PATTERNS);
        }
    }
}

static void known_answers(void **state)
{
    (void)state;
    static const struct {
        coll_dtype_t dtype;
        coll_op_t op;
        uint64_t sources[3], result;
    } cases[] = {
        {COLL_BFLOAT16, COLL_SUM, {0x4380, 0x3f80, 0x3f80}, 0x4381}, /* 256 + 1 + 1, rounded once */
        {COLL_FLOAT16, COLL_AVG, {0x7bff, 0x7bff, 0x7bff}, 0x7bff},  /* no overflow on the way */
        {COLL_FLOAT16, COLL_SUM, {0x7c00, 0xfc00, 0}, 0x7e00},
        {COLL_FLOAT32, COLL_MIN, {0, 0x80000000, 0}, 0x80000000},
        {COLL_FLOAT32, COLL_MAX, {0x80000000, 0, 0x80000000}, 0},
        {COLL_FLOAT32, COLL_MAX, {0x7f800000, 0xff800001, 0}, 0x7fc00000},
        {COLL_FLOAT32, COLL_SUM, {0x3f800000, 0x4c000000, 0xcc000000}, 0}, /* (1 + 2^25) - 2^25 */
        {COLL_INT8, COLL_AVG, {100, 100, 0}, 0xee},                        /* -56 / 3 */
        {COLL_UINT8, COLL_AVG, {100, 100, 0}, 66},
        {COLL_INT32, COLL_PROD, {0x80000000, 0xffffffff, 1}, 0x80000000},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const uint64_t *values = cases[i].sources;
        uint64_t result = 0;
        reduce_many(&(reducer_t){SIMD_PORTABLE, cases[i].dtype, cases[i].op, 3},
                    (void *[]){&result}, 1, (const void *[]){values, values + 1, values + 2}, 3, 1,
                    REDUCE_FINISH);
        assert_int_equal(result, cases[i].result);
    }
}

static void both_copies_are_memcpy(void **state)
{
    (void)state;
    static buffer_t from, to;
    for (int i = 0; i < 600; i++) {
        char *source = place(&from), *out = place(&to);
        size_t bytes = random_count();
        for (size_t k = 0; k < bytes; k++)
            source[k] = (char)random_bits();
        (i % 2 ? reduce_stream_copy : reduce_cold_copy)(reduce_level(i % 3), out, source, bytes);
        assert_memory_equal(out, source, bytes);
        expect_guards(out, bytes);
    }
}

int main(void)
{
    if (reduce_level(SIMD_AVX512) != SIMD_AVX512)
        print_message("# this processor runs only the SIMD levels up to %d of 2\n",
                      reduce_level(SIMD_AVX512));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers),
        cmocka_unit_test(pairs_match_the_reference_also_overlapping),
        cmocka_unit_test(many_sources_add_in_the_fixed_order),
        cmocka_unit_test(the_callers_rounding_and_flushing_change_nothing),
        cmocka_unit_test(every_16_bit_pattern_is_right),
        cmocka_unit_test(both_copies_are_memcpy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
