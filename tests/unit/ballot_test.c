#include "libcoll/control/ballot.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { SIZE = 6, SELF = 2 };

static ballot_t *make(stance_t stance, uint32_t round, uint64_t proposal, uint8_t members)
{
    static _Alignas(ballot_t) char pool[4][sizeof(ballot_t) + 8];
    static int next;
    ballot_t *ballot = memset(pool[next++ % 4], 0, sizeof *pool);
    ballot->stance = stance;
    ballot->round = ballot->proposal_round = round;
    ballot->proposal = proposal;
    ballot->members[0] = members;
    return ballot;
}

static uint32_t after(ballot_t *mine, const ballot_t *theirs)
{
    ballot_merge(mine, theirs, SELF, SIZE);
    return mine->stance;
}

/* Each rank is on one side, or has died there, which the other side cannot know. */
static void exactly_one_side_of_a_cut_goes_on_unless_ranks_die(void **state)
{
    (void)state;
    for (unsigned fates = 0; fates < 1U << 2 * SIZE; fates++) {
        uint8_t seen[2][SIZE];
        bool deaths = false;
        for (int rank = 0; rank < SIZE; rank++) {
            unsigned side = fates >> 2 * rank & 1, dead = fates >> 2 * rank & 2;
            seen[side][rank] = dead ? SEEN_GONE : SEEN_READY;
            seen[!side][rank] = SEEN_SILENT;
            deaths |= dead;
        }
        assert_in_range(ballot_has_quorum(seen[0], SIZE) + ballot_has_quorum(seen[1], SIZE),
                        !deaths, 1);
    }
    assert_true(ballot_has_quorum((uint8_t[]){SEEN_GONE, SEEN_GONE, SEEN_READY}, 3));
    assert_true(ballot_has_quorum((uint8_t[]){SEEN_GONE, SEEN_READY, SEEN_SILENT}, 3));
}

static void a_rank_accepts_one_proposal_of_its_round(void **state)
{
    (void)state;
    ballot_t *mine = make(STANCE_READY, 1, 0, 0);
    assert_int_equal(after(mine, make(STANCE_JOINING, 0, 7, 0x3f)), STANCE_READY);
    assert_int_equal(after(mine, make(STANCE_JOINING, 2, 8, 0x07)), STANCE_JOINING);
    assert_int_equal(after(mine, make(STANCE_JOINING, 2, 9, 0x3c)), STANCE_JOINING);
    assert_true(mine->proposal == 8 && ballot_has(mine, 0) && !ballot_has(mine, 3));
}

static void a_rank_that_is_left_out_stays_out(void **state)
{
    (void)state;
    ballot_t *mine = make(STANCE_READY, 0, 0, 0);
    assert_int_equal(after(mine, make(STANCE_JOINING, 0, 7, 0x3b)), STANCE_OUT);
    assert_int_equal(after(mine, make(STANCE_JOINING, 1, 8, 0x3f)), STANCE_OUT);
    ballot_t *dismissal = make(STANCE_READY, 0, 0, 0);
    dismissal->dismisses = DISMISS_UNLESS_READY;
    assert_int_equal(after(make(STANCE_READY, 0, 0, 0), dismissal), STANCE_READY);
    assert_int_equal(after(make(STANCE_NOT_YET, 0, 0, 0), dismissal), STANCE_OUT);
    dismissal->dismisses = DISMISS_READY_TOO;
    assert_int_equal(after(make(STANCE_READY, 0, 0, 0), dismissal), STANCE_OUT);
    assert_int_equal(after(make(STANCE_JOINING, 0, 7, 0x3f), dismissal), STANCE_JOINING);
}

static void a_join_that_succeeded_elsewhere_counts(void **state)
{
    (void)state;
    assert_int_equal(after(make(STANCE_READY, 1, 7, 0x3f), make(STANCE_DONE, 0, 7, 0x3f)),
                     STANCE_DONE);
    assert_int_equal(after(make(STANCE_READY, 1, 6, 0x3f), make(STANCE_DONE, 0, 7, 0x3b)),
                     STANCE_OUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exactly_one_side_of_a_cut_goes_on_unless_ranks_die),
        cmocka_unit_test(a_rank_accepts_one_proposal_of_its_round),
        cmocka_unit_test(a_rank_that_is_left_out_stays_out),
        cmocka_unit_test(a_join_that_succeeded_elsewhere_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
