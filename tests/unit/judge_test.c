/* The control tree's pure parts: its shape, histories, and whom a roll call blames. */
#include "libcoll/control/tree.h"
#include "libcoll/judge/history.h"
#include "libcoll/judge/words.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { MOST = 4096, TIMEOUT = 5, CALL = 7 };

static const signature_t sum = {8, 0, CALL_ALLREDUCE, COLL_FLOAT32, COLL_SUM, 0};
static member_t members[MOST];
static record_t records[MOST];
static int scratch[2 * MOST];
static roll_t roll = {0, members, records, scratch, .group = 1};
static uint64_t other;
static verdict_t verdict;

/* Everyone has waited in the same allreduce until the deadline. */
static void all_wait(int size)
{
    roll.size = size;
    for (int rank = 0; rank < size; rank++) {
        members[rank] = (member_t){.pid = 100 + rank};
        snprintf(members[rank].host, HOST_BYTES, "n%d", rank);
        records[rank] = (record_t){.presence = PRESENCE_ANSWERED,
                                   .rank = rank,
                                   .wait = {1, CALL, sum, -1, .kind = WAIT_COLLECTIVE},
                                   .started = CALL,
                                   .completed = CALL - 1,
                                   .quoted = sum,
                                   .has_quote = true,
                                   .idle = TIMEOUT,
                                   .timeout = TIMEOUT,
                                   .awaited = -1,
                                   .unreachable = -1};
    }
}

static void stay_away(int rank, double idle)
{
    records[rank].wait.kind = WAIT_NONE;
    records[rank].started = CALL - 1;
    records[rank].idle = idle;
}

static void wait_for_message(int rank, call_kind_t kind, int peer)
{
    stay_away(rank, TIMEOUT);
    records[rank].wait.kind = WAIT_MESSAGE;
    records[rank].wait.peer = peer;
    records[rank].wait.number = 0;
    records[rank].wait.call = (signature_t){1, peer, kind, COLL_INT8, 0, 0};
}

static void fall_silent(int rank, presence_t presence, int witness, double idle)
{
    records[rank] = (record_t){.rank = -1, .presence = presence, .witness = witness, .idle = idle};
}

static const char *worded(finding_t finding)
{
    verdict = finding.status ? words_for(&finding, &roll, NULL) : (verdict_t){0};
    return verdict.text;
}

static const char *judged(void)
{
    worded(judge_stalls(&roll, &other));
    assert_int_equal(verdict.finding.status, verdict.text[0] ? COLL_ERR_TIMEOUT : COLL_OK);
    return verdict.text;
}

#define assert_starts(text, start) assert_memory_equal(text, start, strlen(start))
#define assert_has(text, part) assert_non_null(strstr(text, part))

static void every_rank_has_one_parent_that_knows_it(void **state)
{
    (void)state;
    for (int fanout = 1; fanout <= TREE_FANOUT; fanout *= 2) {
        for (int size = 1; size <= (fanout > 1 ? MOST : 40); size += 1 + size / 8) {
            int edges = 0;
            for (int rank = 0; rank < size; rank++) {
                tree_t tree = tree_place(rank, size, fanout);
                assert_in_range(tree.children, 0, fanout);
                assert_int_equal(tree_route(&tree, tree.end), -1);
                for (int i = 0; i < tree.children; i++, edges++) {
                    tree_t child = tree_place(tree_child(&tree, i), size, fanout);
                    assert_int_equal(child.parent, rank);
                    assert_int_equal(tree_route(&tree, child.end - 1), i);
                    assert_true(tree_levels(child.end - child.rank, fanout) <
                                tree_levels(tree.end - rank, fanout));
                }
            }
            assert_int_equal(edges, size - 1);
        }
    }
    assert_int_equal(tree_levels(MOST, TREE_FANOUT), 4);
}

static history_t history_of(uint64_t calls, uint64_t odd_call)
{
    call_log_t log = {0};
    history_t history;
    for (uint64_t number = 1, stamp = 0; number <= calls; number++)
        stamp = call_log_start(&log, stamp, &(signature_t){.count = number == odd_call});
    history_read(&history, &log);
    return history;
}

static void histories_give_the_first_difference_in_any_order(void **state)
{
    (void)state;
    history_t all[] = {history_of(1000, 0), history_of(0, 0), history_of(1127, 990),
                       history_of(995, 993), history_of(989, 0)};
    for (int first = 0; first < 5; first++) {
        history_t merged = all[first];
        for (int i = 0; i < 5; i++)
            history_merge(&merged, &all[i]);
        assert_int_equal(merged.difference, 990);
    }
    history_merge(&all[4], &all[2]);
    assert_int_equal(all[4].difference, 0);
}

static void a_mismatch_names_the_minority_first(void **state)
{
    (void)state;
    all_wait(4);
    records[0].quoted.count = 9;
    worded(judge_mismatch(&roll, CALL));
    assert_starts(verdict.text, "the ranks disagree at call 7: rank 0 (n0) called "
                                "coll_allreduce(count=9, float32, sum), but rank 1 (n1) called "
                                "coll_allreduce(count=8, float32, sum) (ranks 1-3 alike).");
    all_wait(2);
    records[0].quoted.refused = REFUSED_NULL;
    worded(judge_mismatch(&roll, CALL));
    assert_has(verdict.text,
               ": rank 0 (n0) called coll_allreduce(count=8, float32, sum) with a NULL");
}

static void settings_show_only_what_differs(void **state)
{
    (void)state;
    static const char settings[3][SETTING_BYTES] = {"version=0.1 A=1", "version=0.1.1 A=1",
                                                    "version=0.1.1 A=1"};
    all_wait(3);
    members[0].settings = 1;
    roll.settings = settings;
    worded(judge_settings(&roll));
    assert_has(verdict.text, ": rank 0 (n0) has version=0.1, but rank 1 (n1) has version=0.1.1 (");
}

static void the_absent_rank_is_named_with_the_call_and_the_arrivals(void **state)
{
    (void)state;
    all_wait(MOST);
    stay_away(2, TIMEOUT);
    assert_starts(judged(), "rank 2 (n2) has not arrived");
    assert_has(verdict.text, "coll_allreduce(count=8, float32, sum), call 7. Arrived: 0-1,3-4095.");
    for (int rank = 4; rank < MOST; rank += 2)
        stay_away(rank, TIMEOUT);
    assert_has(judged(), "Absent: 2,4,6,8,10,12,14,16,18,20,22,24 and 2035 more.");
    assert_true(finding_blames(&verdict.finding, 2) && finding_blames(&verdict.finding, 200));
    assert_false(finding_blames(&verdict.finding, 3));
}

static void a_split_has_its_own_ranks_and_fails_alone(void **state)
{
    (void)state;
    all_wait(4);
    stay_away(0, 100);
    stay_away(1, TIMEOUT);
    for (int rank = 0; rank < 4; rank++) {
        records[rank].rank = rank ? 3 - rank : -1;
        records[rank].split = true;
    }
    assert_starts(judged(), "rank 2 (n1, world rank 1) has not arrived");
    assert_has(verdict.text, "Arrived: 0-1.");
    assert_int_equal(verdict.finding.group, roll.group);
    fall_silent(1, PRESENCE_STOPPED, 0, TIMEOUT);
    assert_starts(judged(), "rank 1 (n1) is stopped");
    assert_int_equal(verdict.finding.group, 0);
}

static void a_finalize_waits_for_a_slow_rank_unless_it_has_failed_a_call(void **state)
{
    (void)state;
    all_wait(2);
    records[1].wait.call = (signature_t){.kind = CALL_FINALIZE};
    stay_away(0, 100);
    assert_string_equal(judged(), "");
    records[1].wary = true;
    assert_starts(judged(), "rank 0 (n0) has not arrived");
    records[1].wary = false;
    fall_silent(0, PRESENCE_STOPPED, 1, TIMEOUT);
    assert_starts(judged(), "rank 0 (n0) is stopped");
}

static void a_receive_from_any_rank_waits_while_one_advances(void **state)
{
    (void)state;
    all_wait(3);
    wait_for_message(0, CALL_RECV_ANY, -1);
    stay_away(1, 100);
    stay_away(2, 1);
    assert_string_equal(judged(), "");
    stay_away(2, TIMEOUT);
    assert_starts(judged(), "rank 1 (n1) has not answered");
}

static void nothing_fails_before_the_deadline_or_while_a_rank_advances(void **state)
{
    (void)state;
    all_wait(3);
    stay_away(2, 1);
    assert_string_equal(judged(), "");
    stay_away(2, 100);
    records[0].timeout = records[1].timeout = TIMEOUT + 1;
    assert_string_equal(judged(), "");
    all_wait(3);
    fall_silent(2, PRESENCE_STOPPED, 0, 0.3);
    assert_string_equal(judged(), "");
}

static void other_ranks_progress_does_not_hide_a_culprit(void **state)
{
    (void)state;
    all_wait(4);
    stay_away(1, 0);
    stay_away(3, TIMEOUT);
    assert_starts(judged(), "rank 3 (n3) has not arrived");
    fall_silent(3, PRESENCE_STOPPED, 0, TIMEOUT);
    assert_starts(judged(), "rank 3 (n3) is stopped");
}

static void blame_follows_waits_to_their_end(void **state)
{
    (void)state;
    all_wait(4);
    wait_for_message(0, CALL_RECV, 1);
    wait_for_message(1, CALL_RECV, 3);
    stay_away(2, 100); /* idle, but nobody needs it */
    stay_away(3, TIMEOUT);
    assert_starts(judged(), "rank 3 (n3) has not answered (rank 1 waits for it in coll_recv(");
    wait_for_message(3, CALL_RECV, 0);
    assert_starts(judged(), "deadlock: rank 0 (n0) waits in coll_recv(count=1, int8, peer=1)");
}

static void a_rank_that_waits_elsewhere_is_blamed_last(void **state)
{
    (void)state;
    all_wait(3);
    stay_away(1, 100);
    records[1].elsewhere = (waiting_t){2, 4, {.kind = CALL_BARRIER}, .kind = WAIT_COLLECTIVE};
    assert_string_equal(judged(), "");
    assert_int_equal(other, 2);
    roll.other = other;
    records[0].other_started = 4;
    records[2].other_started = 3;
    assert_starts(judged(),
                  "deadlock: rank 1 (n1) waits on another communicator, in coll_barrier(), "
                  "call 4, while rank 2 (n2) waits on this one, in coll_allreduce(");
    records[2].other_started = UINT64_MAX;
    assert_string_equal(judged(), "");
    records[0].idle = TIMEOUT + 3;
    assert_starts(judged(), "rank 1 (n1) has not arrived: it waits on another communicator");
    stay_away(2, TIMEOUT);
    assert_starts(judged(), "rank 2 (n2) has not arrived");
}

static void ranks_behind_a_silent_one_are_not_blamed(void **state)
{
    (void)state;
    all_wait(5);
    fall_silent(2, PRESENCE_SILENT, 0, TIMEOUT - 1);
    fall_silent(3, PRESENCE_HIDDEN, 2, 0);
    assert_starts(judged(), "rank 2 (n2) cannot be reached from rank 0 (n0): the link between");
    assert_has(verdict.text, "Arrived: 0-1,4. Could not be asked: 3.");
}

static void a_cut_link_beside_the_tree_is_named(void **state)
{
    (void)state;
    all_wait(3);
    assert_starts(judged(), "all ranks have arrived and answer, but no data moves");
    records[0].awaited = records[2].awaited = 1;
    records[1].awaited = 2;
    assert_has(judged(), "between rank 1 (n1) and rank 2 (n2)");
    records[1].unreachable = 2;
    assert_starts(judged(), "rank 2 (n2) cannot be reached from rank 1 (n1)");
}

static void a_message_behind_a_stuck_collective_is_no_deadlock(void **state)
{
    (void)state;
    all_wait(3);
    wait_for_message(0, CALL_RECV, 1);
    assert_starts(judged(), "deadlock: rank 0 (n0) waits in coll_recv");
    records[0].started = CALL; /* with an `i` call */
    assert_starts(judged(), "all ranks have arrived and answer, but no data moves");
}

static void a_rank_without_descriptors_is_blamed_before_the_network(void **state)
{
    (void)state;
    for (int sign = 0; sign < 3; sign++) {
        all_wait(3);
        records[2].starved = true;
        records[1].unreachable = sign == 1 ? 2 : -1;
        records[1].lost_transport = sign == 2;
        worded(judge_stalls(&roll, &other));
        assert_int_equal(verdict.finding.status, COLL_ERR_RESOURCE);
        assert_starts(verdict.text, "rank 2 (n2) is out of descriptors");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_has_one_parent_that_knows_it),
        cmocka_unit_test(histories_give_the_first_difference_in_any_order),
        cmocka_unit_test(a_mismatch_names_the_minority_first),
        cmocka_unit_test(settings_show_only_what_differs),
        cmocka_unit_test(the_absent_rank_is_named_with_the_call_and_the_arrivals),
        cmocka_unit_test(a_split_has_its_own_ranks_and_fails_alone),
        cmocka_unit_test(a_finalize_waits_for_a_slow_rank_unless_it_has_failed_a_call),
        cmocka_unit_test(a_receive_from_any_rank_waits_while_one_advances),
        cmocka_unit_test(nothing_fails_before_the_deadline_or_while_a_rank_advances),
        cmocka_unit_test(other_ranks_progress_does_not_hide_a_culprit),
        cmocka_unit_test(blame_follows_waits_to_their_end),
        cmocka_unit_test(a_rank_that_waits_elsewhere_is_blamed_last),
        cmocka_unit_test(ranks_behind_a_silent_one_are_not_blamed),
        cmocka_unit_test(a_cut_link_beside_the_tree_is_named),
        cmocka_unit_test(a_message_behind_a_stuck_collective_is_no_deadlock),
        cmocka_unit_test(a_rank_without_descriptors_is_blamed_before_the_network),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
