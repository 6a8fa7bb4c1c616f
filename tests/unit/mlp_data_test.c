#include "examples/mlp/data.h"
#include "examples/mlp/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { COUNT = 101 };

static void shares_tile_the_whole_evenly(void **state)
{
    (void)state;
    for (size_t count = 0; count < 40; count++) {
        for (size_t parts = 1; parts < 12; parts++) {
            size_t next = 7;
            for (size_t index = 0; index < parts; index++) {
                span_t share = span_share((span_t){7, count}, index, parts);
                assert_int_equal(share.first, next);
                assert_in_range(share.count, count / parts, (count + parts - 1) / parts);
                next += share.count;
            }
            assert_int_equal(next, 7 + count);
        }
    }
}

static void the_generator_is_splitmix64(void **state)
{
    (void)state;
    assert_int_equal(random_bits(0, 0), 0xe220a8397b1dcdaf);
    assert_int_equal(random_bits(0, 1), 0x6e789e6aa1b965f4);
}

static void order_of(uint64_t seed, uint64_t first_epoch, uint64_t epoch, uint32_t *order)
{
    data_t data;
    float input, target;
    assert_true(
        data_create(&data, &(options_t){.num_samples = COUNT, .input_dim = 1, .seed = seed}));
    for (uint64_t e = first_epoch; e <= epoch; e++)
        data_train_batch(&data, e, (span_t){0, 1}, &input, &target);
    memcpy(order, data.order, COUNT * sizeof *order);
    data_destroy(&data);
}

static void an_epoch_visits_every_sample_once(void **state)
{
    (void)state;
    for (uint64_t epoch = 0; epoch < 5; epoch++) {
        uint32_t order[COUNT];
        int visits[COUNT] = {0};
        order_of(0, 0, epoch, order);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(++visits[order[i]], 1);
    }
}

static void the_order_depends_on_seed_and_epoch_alone(void **state)
{
    (void)state;
    uint32_t order[COUNT], other[COUNT];
    order_of(1, 0, 3, order);
    order_of(1, 3, 3, other);
    assert_memory_equal(order, other, sizeof order);
    order_of(1, 0, 4, other);
    assert_memory_not_equal(order, other, sizeof order);
    order_of(2, 0, 3, other);
    assert_memory_not_equal(order, other, sizeof order);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_tile_the_whole_evenly),
        cmocka_unit_test(the_generator_is_splitmix64),
        cmocka_unit_test(an_epoch_visits_every_sample_once),
        cmocka_unit_test(the_order_depends_on_seed_and_epoch_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
