/* Whose failure ended a step. */
#include "spank/step/outcome.h"
#include "tests/unit/rank_rows.h"

#include <signal.h>
#include <sys/wait.h>

static struct outcome outcome;

static void set_exit(struct sample *sample, uint32_t status, uint32_t ago)
{
    sample->activity = ACTIVITY_EXITED;
    sample->status = status;
    sample->held = ago;
}

static void set_ended(uint32_t rank, uint32_t status, uint32_t ago)
{
    set_exit(set_rank(rank, ACTIVITY_EXITED, ""), status, ago);
}

static enum hang judge(size_t count)
{
    struct rank_row first = *outcome_first_failure(rows, count);
    return outcome_judge(&outcome, &first, rows, count).hang;
}

static void the_first_failure_is_named_with_a_rank_that_left_before(void **state)
{
    (void)state;
    set_waiters(16);
    assert_null(outcome_first_failure(rows, 16));
    set_ended(9, 0, 5000);
    set_ended(1, W_EXITCODE(4, 0), 300);
    set_ended(0, SIGTERM, 200);
    set_ended(2, SIGABRT, 250);
    judge(16);
    assert_int_equal(outcome.cause, CAUSE_FAILURE);
    assert_string_equal(outcome.text, "rank 1 on n0 exited with status 4; rank 9 on n1 had already "
                                      "exited, with status 0");
}

/* As when the kernel kills a rank for its memory, and a peer's node is quicker to report. */
static void a_killed_rank_is_named_though_its_peer_was_heard_first(void **state)
{
    (void)state;
    set_ended(0, W_EXITCODE(1, 0), 300);
    set_ended(1, SIGKILL, 200);
    judge(2);
    assert_string_equal(outcome.text, "rank 1 on n0 was killed by signal 9 (Killed)");
    assert_true(outcome.is_inflicted);
    rows[1].sample.out_of_memory = true;
    judge(2);
    assert_string_equal(outcome.text, "rank 1 on n0 was killed by the kernel for lack of memory");
    assert_false(outcome.is_inflicted);
}

static void a_waiter_that_times_out_blames_whom_it_waited_for(void **state)
{
    (void)state;
    set_waiters(16);
    set_exit(&rows[1].sample, SIGABRT, 300);
    set_exit(&rows[2].sample, W_EXITCODE(1, 0), 100);
    set_rank(12, ACTIVITY_ASLEEP, "nap (train.py:3)");
    assert_int_equal(judge(16), HANG_ABSENT);
    assert_int_equal(outcome.cause, CAUSE_HANG);
    assert_int_equal(outcome.rank, 12);
    assert_string_equal(outcome.node, "n1");
    assert_string_equal(outcome.place, "nap (train.py:3)");
    assert_contains(outcome.text, "rank 1 on n0 gave up waiting after 120 s");
}

static void a_crash_just_after_a_stragglers_arrival_is_not_the_stragglers(void **state)
{
    (void)state;
    set_exit(set_waiter(0, "main"), W_EXITCODE(1, 0), 300);
    set_waiter(1, "main")->waited = 500;
    assert_int_equal(judge(2), HANG_NONE);
    assert_int_equal(outcome.rank, 0);
    set_exit(set_waiter(0, "main"), W_EXITCODE(1, 0), 300);
    set_ended(1, W_EXITCODE(1, 0), 100);
    assert_int_equal(judge(2), HANG_NONE);
    assert_int_equal(outcome.rank, 0);
}

static enum hang judge_crash_after_wait(uint32_t waited, uint32_t peer_held)
{
    struct sample *waiter = set_waiter(0, "main");
    waiter->waited = waited;
    set_exit(waiter, W_EXITCODE(1, 0), 300);
    set_rank(1, ACTIVITY_COMPUTING, "load (train.py:3)")->held = peer_held;
    return judge(2);
}

static void a_crash_after_a_wait_is_not_that_of_a_peer_which_has_moved_on(void **state)
{
    (void)state;
    assert_int_equal(judge_crash_after_wait(20000, 2000), HANG_NONE);
    assert_string_equal(outcome.text, "rank 0 on n0 exited with status 1");
    assert_int_equal(judge_crash_after_wait(2000, 20000), HANG_NONE);
    assert_int_equal(judge_crash_after_wait(20000, 20000), HANG_ABSENT);
    assert_int_equal(judge_crash_after_wait(600000, 0), HANG_ABSENT);
}

static void an_outcome_reaches_only_the_holder_of_the_token(void **state)
{
    char line[LINE_SIZE];
    struct outcome sent = {.cause = CAUSE_LOST_NODE,
                           .exit_code = 137,
                           .rank = 3,
                           .node = "n2",
                           .age = 9,
                           .unsafe_for = 5000,
                           .text = "n2 is silent"};
    (void)state;
    outcome_write(TOKEN, &sent, line);
    assert_true(outcome_read(line, TOKEN, &outcome));
    assert_string_equal(outcome.node, "n2");
    assert_int_equal(outcome.unsafe_for, 5000);
    line[3] ^= 1;
    assert_false(outcome_read(line, TOKEN, &outcome));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_failure_is_named_with_a_rank_that_left_before),
        cmocka_unit_test(a_killed_rank_is_named_though_its_peer_was_heard_first),
        cmocka_unit_test(a_waiter_that_times_out_blames_whom_it_waited_for),
        cmocka_unit_test(a_crash_just_after_a_stragglers_arrival_is_not_the_stragglers),
        cmocka_unit_test(a_crash_after_a_wait_is_not_that_of_a_peer_which_has_moved_on),
        cmocka_unit_test(an_outcome_reaches_only_the_holder_of_the_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
