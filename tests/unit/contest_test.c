#include "libcoll/stage/contest.h"

#include "libcoll/base/util.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Makes `calls` calls on a machine that drifts and hiccups. Returns the share that took `way`. */
static double share_of(contest_t *contest, const float *costs, int calls, int way)
{
    static uint64_t now;
    int taken = 0;
    for (int i = 0; i < calls; i++, now++) {
        int chosen = contest_way(contest);
        assert_true(contest->ways >> chosen & 1);
        float drift = now / 500 % 2 ? 3 : 1, hiccup = hash_step(now, 7) % 20 ? 1 : 5;
        contest_record(contest, contest_needs_cost(contest) ? costs[chosen] * drift * hiccup : 0);
        taken += chosen == way;
    }
    return (double)taken / calls;
}

static void the_fastest_way_takes_nearly_all_calls_also_after_a_change(void **state)
{
    (void)state;
    for (int calls = 1; calls <= 2; calls++) {
        contest_t *contest = contest_find(&(contests_t){0}, 1, 1 | 4 | 16, calls, 64);
        share_of(contest, (float[]){1, 0, 1.3f, 0, 0.8f}, 100, 4);
        assert_true(share_of(contest, (float[]){1, 0, 1.3f, 0, 0.8f}, 5000, 4) > 0.95);
        share_of(contest, (float[]){1, 0, 1.3f, 0, 2}, 600, 0);
        assert_true(share_of(contest, (float[]){1, 0, 1.3f, 0, 2}, 5000, 0) > 0.95);
    }
}

static void a_way_is_timed_only_once_it_has_warmed_the_cache(void **state)
{
    (void)state;
    contest_t *contest = contest_find(&(contests_t){0}, 1, 3, 2, 64);
    for (int i = 0, before = -1; i < 30; i++) {
        int way = contest_way(contest);
        contest_record(contest, way != before ? 9.0f : way == 1 ? 1.0f : 2.0f);
        before = way;
    }
    assert_int_equal(contest->holder, 1);
}

static void a_short_job_spends_little_on_rivals(void **state)
{
    (void)state;
    contest_t *contest = contest_find(&(contests_t){0}, 1, 1 | 4 | 16, 2, 64);
    assert_true(share_of(contest, (float[]){1, 0, 9, 0, 9}, 40, 0) > 0.85);
}

static void each_kind_of_call_has_its_own_contest(void **state)
{
    (void)state;
    contests_t contests = {0};
    contest_t *first = contest_find(&contests, 1, 3, 1, 64);
    first->holder = 1;
    assert_ptr_not_equal(contest_find(&contests, 1, 5, 1, 64), first);
    assert_ptr_equal(contest_find(&contests, 1, 3, 1, 64), first);
    for (unsigned key = 2; key < 2 + CONTESTS; key++)
        assert_int_equal(contest_way(contest_find(&contests, key, 5, 1, 64)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_way_takes_nearly_all_calls_also_after_a_change),
        cmocka_unit_test(a_way_is_timed_only_once_it_has_warmed_the_cache),
        cmocka_unit_test(a_short_job_spends_little_on_rivals),
        cmocka_unit_test(each_kind_of_call_has_its_own_contest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
