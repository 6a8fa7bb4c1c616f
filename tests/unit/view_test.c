#include "libcoll/stage/view.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static char input[4096], output[4096], carry[4096];

static view_t slice(signature_t signature, const uneven_t *uneven, stage_t stage, size_t first,
                    size_t most)
{
    view_t view;
    view_slice(&view, &(buffers_t){&signature, input, output, uneven}, &stage, first, most, NULL,
               carry);
    return view;
}

static void a_sum_is_cut_at_cache_lines_and_the_last_blocks_fall_short(void **state)
{
    (void)state;
    view_t view = slice((signature_t){140, .kind = CALL_ALLREDUCE, .dtype = COLL_BFLOAT16}, NULL,
                        (stage_t){.blocks = 4, .input = USER_INPUT, .output = CARRY}, 100, 64);
    assert_ptr_equal(view_at(&view, INPUT, 1, 0), input + sizeof(int16_t) * (100 + 16));
    assert_ptr_equal(view_at(&view, OUTPUT, 1, 0), carry + sizeof(float) * 16);
    assert_int_equal(view_length(&view, INPUT, 2), 8);
    assert_int_equal(view_length(&view, INPUT, 3), 0);
}

static void a_slice_is_a_chunk_of_every_block_even_or_not(void **state)
{
    (void)state;
    stage_t stage = {.blocks = 3, .input = USER_INPUT, .output = USER_OUTPUT};
    view_t view = slice((signature_t){25, .kind = CALL_ALLGATHER}, NULL, stage, 10, 10);
    assert_ptr_equal(view_at(&view, INPUT, 2, 0), input + 10);
    assert_ptr_equal(view_at(&view, OUTPUT, 2, 0), output + 60);

    const size_t counts[] = {25, 4, 13}, offsets[] = {100, 0, 50}, lengths[] = {10, 0, 3};
    uneven_t uneven = {{counts, NULL}, {counts, offsets}, NULL};
    view = slice((signature_t){25, .kind = CALL_ALLGATHERV}, &uneven, stage, 10, 10);
    assert_ptr_equal(view_at(&view, INPUT, 2, 1), input + 11);
    assert_ptr_equal(view_at(&view, OUTPUT, 2, 1), output + 61);
    for (int block = 0; block < 3; block++)
        assert_int_equal(view_length(&view, OUTPUT, block), lengths[block]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_is_cut_at_cache_lines_and_the_last_blocks_fall_short),
        cmocka_unit_test(a_slice_is_a_chunk_of_every_block_even_or_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
