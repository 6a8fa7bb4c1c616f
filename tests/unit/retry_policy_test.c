/* Whether an attempt is followed by another. */
#include "spank/run/retry/policy.h"
#include "tests/unit/ddp_fixtures.h"

#include <stdlib.h>

static struct history history;

static int reset(void **state)
{
    (void)state;
    history = (struct history){.limit = 100};
    return 0;
}

static struct evidence crash(uint32_t rank, const char *node, uint32_t code, uint32_t seconds)
{
    struct evidence evidence = {
        .outcome = {.cause = CAUSE_FAILURE, .rank = rank, .culprit_code = code},
        .status = code,
        .lifetime = seconds * 1000};
    text_copy(evidence.outcome.node, NODE_NAME_SIZE, node);
    return evidence;
}

static struct evidence hang(const char *node, const char *place)
{
    struct evidence evidence = crash(1, node, 0, 20);
    evidence.outcome.cause = CAUSE_HANG;
    evidence.status = EXIT_HUNG;
    text_copy(evidence.outcome.place, FRAME_TEXT_SIZE, place);
    return evidence;
}

static enum decision decide(struct evidence evidence)
{
    enum decision decision = policy_decide(&history, &evidence);
    history.restarts += decision == DECISION_RESTART;
    return decision;
}

static enum decision third(struct evidence one, struct evidence two, struct evidence three)
{
    reset(NULL);
    assert_int_equal(decide(one), DECISION_RESTART);
    assert_int_equal(decide(two), DECISION_RESTART);
    return decide(three);
}

static void only_a_fault_is_restarted(void **state)
{
    (void)state;
    static const enum decision expected[CAUSE_LAST + 1] = {
        [CAUSE_NONE] = DECISION_NO_EVIDENCE, [CAUSE_FAILURE] = DECISION_RESTART,
        [CAUSE_HANG] = DECISION_RESTART,     [CAUSE_LOST_NODE] = DECISION_RESTART,
        [CAUSE_SIGNAL] = DECISION_CANCELLED, [CAUSE_USAGE] = DECISION_USAGE};
    for (uint32_t cause = 0; cause <= CAUSE_LAST; cause++) {
        struct evidence evidence = crash(0, "n1", 1, 5);
        evidence.outcome.cause = cause;
        assert_int_equal(decide(evidence), expected[cause]);
        evidence.is_called_off = true;
        assert_int_equal(decide(evidence), DECISION_CANCELLED);
        evidence.status = 0;
        assert_int_equal(decide(evidence), cause ? DECISION_CANCELLED : DECISION_DONE);
        evidence.is_called_off = false;
        assert_int_equal(decide(evidence), DECISION_DONE);
    }
}

static void the_limit_holds(void **state)
{
    (void)state;
    history.limit = 1;
    assert_int_equal(decide(crash(0, "n1", 1, 5)), DECISION_RESTART);
    assert_int_equal(decide(crash(1, "n2", 3, 5)), DECISION_NO_RESTARTS);
}

static void a_usage_error_comes_early_in_the_first_attempt(void **state)
{
    (void)state;
    struct evidence unexecutable = crash(0, "n1", 13, 0);
    unexecutable.cannot_execute = true;
    assert_int_equal(decide(unexecutable), DECISION_USAGE);
    assert_int_equal(decide(crash(0, "n1", 2, 30)), DECISION_USAGE);
    assert_int_equal(decide(crash(0, "n1", 127, 0)), DECISION_USAGE);
    assert_int_equal(decide(crash(0, "n1", 2, 3600)), DECISION_RESTART);
    assert_int_equal(decide(crash(0, "n1", 127, 0)), DECISION_RESTART);
}

static void a_failure_that_follows_its_rank_to_another_node_is_a_bug(void **state)
{
    (void)state;
    struct evidence here = crash(1, "n2", 1, 40), there = crash(1, "n3", 1, 50);
    assert_int_equal(third(here, here, there), DECISION_LOOP);
    assert_int_equal(third(here, here, here), DECISION_RESTART);
    assert_int_equal(third(here, here, crash(2, "n3", 1, 40)), DECISION_RESTART);
    assert_int_equal(third(here, here, crash(1, "n3", 139, 40)), DECISION_RESTART);
    assert_int_equal(third(here, here, crash(1, "n3", 1, 200)), DECISION_RESTART);
    here.lifetime = there.lifetime = SOON;
    assert_int_equal(third(here, here, there), DECISION_RESTART);
}

static void so_is_one_of_all_ranks_whichever_is_first(void **state)
{
    (void)state;
    struct evidence one = crash(0, "n1", 1, 0), other = crash(1, "n1", 1, 1);
    one.outcome.is_widespread = other.outcome.is_widespread = true;
    assert_int_equal(third(one, other, one), DECISION_LOOP);
}

static void hangs_are_compared_by_their_line(void **state)
{
    (void)state;
    struct evidence first = hang("n2", "train.py:3");
    assert_int_equal(third(first, first, hang("n3", "train.py:3")), DECISION_LOOP);
    assert_int_equal(third(first, first, hang("n3", "train.py:4")), DECISION_RESTART);
}

static void kills_and_losses_never_make_a_loop(void **state)
{
    (void)state;
    unsigned seed = 14;
    history.limit = 10000;
    while (history.restarts < history.limit) {
        struct evidence evidence = crash(0, rand_r(&seed) % 2 ? "n1" : "n2", 137, 1);
        evidence.outcome.is_inflicted = rand_r(&seed) % 2;
        evidence.outcome.cause = evidence.outcome.is_inflicted ? CAUSE_FAILURE : CAUSE_LOST_NODE;
        assert_int_equal(decide(evidence), DECISION_RESTART);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_a_fault_is_restarted, reset),
        cmocka_unit_test_setup(the_limit_holds, reset),
        cmocka_unit_test_setup(a_usage_error_comes_early_in_the_first_attempt, reset),
        cmocka_unit_test(a_failure_that_follows_its_rank_to_another_node_is_a_bug),
        cmocka_unit_test(so_is_one_of_all_ranks_whichever_is_first),
        cmocka_unit_test(hangs_are_compared_by_their_line),
        cmocka_unit_test_setup(kills_and_losses_never_make_a_loop, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
