/* The judge of hangs, and its words. */
#include "tests/unit/rank_rows.h"

#include <stdlib.h>

static char said[16384];

static enum hang judge(size_t count)
{
    struct finding finding = hang_judge(rows, count, WATCH, true);
    FILE *out = fmemopen(said, sizeof said, "w");
    picture_print(out, rows, count, finding);
    fclose(out);
    return finding.hang;
}

static size_t count_in_said(const char *part)
{
    size_t count = 0;
    for (const char *at = said; (at = strstr(at, part)); at++)
        count++;
    return count;
}

static void exactly_the_absent_ranks_of_thousands_are_blamed_on_one_screen(void **state)
{
    static const enum activity causes[] = {ACTIVITY_ASLEEP, ACTIVITY_COMPUTING, ACTIVITY_STOPPED,
                                           ACTIVITY_IN_IO, ACTIVITY_SILENT};
    unsigned seed = 1;
    (void)state;
    for (int round = 0; round < 30; round++) {
        uint32_t count = round % 2 ? ROWS_MOST : 2 + (uint32_t)rand_r(&seed) % (ROWS_MOST - 2);
        bool absent[ROWS_MOST] = {false};
        char place[32];
        for (uint32_t rank = 0; rank < count; rank++) {
            snprintf(place, sizeof place, "main (train.py:%d)", rand_r(&seed) % (1 + round));
            set_waiter(rank, place);
        }
        for (int i = 0; i <= round * round; i++) {
            uint32_t rank =
                1 + (uint32_t)((uint64_t)rand_r(&seed) * (count - 1) / (RAND_MAX + 1UL));
            snprintf(place, sizeof place, "load (data.py:%d)", rand_r(&seed) % 50);
            struct sample *sample = set_rank(rank, causes[rand_r(&seed) % COUNT_OF(causes)], place);
            text_copy(sample->sighting.unreadable, FRAME_TEXT_SIZE, "a reason");
            absent[rank] = true;
        }
        assert_int_equal(judge(count), HANG_ABSENT);
        for (uint32_t i = 0; i < count; i++)
            assert_int_equal(rows[i].is_suspect, absent[rows[i].sample.rank]);
        assert_in_range(count_in_said("\n"), 2, 23);
        for (const char *line = said; *line; line = strchr(line, '\n') + 1)
            assert_in_range(strcspn(line, "\n"), 1, 160);
    }
}

static void set_ranks_with_monitors(enum activity of_rank_1)
{
    set_waiter(0, "main (train.py:40)");
    set_rank(1, of_rank_1, "save (train.py:3)");
    set_rank(2, ACTIVITY_ASLEEP, "poll (monitor.py:5)")->rank = 0;
    set_rank(3, ACTIVITY_ASLEEP, "poll (monitor.py:5)")->rank = 1;
}

static void a_monitor_beside_a_rank_that_waits_or_writes_is_no_suspect(void **state)
{
    (void)state;
    set_ranks_with_monitors(ACTIVITY_ASLEEP);
    assert_int_equal(judge(4), HANG_ABSENT);
    assert_int_equal(count_in_said("waiting for rank 1 "), count_in_said("ddp: waiting for"));
    set_ranks_with_monitors(ACTIVITY_WRITING);
    assert_int_equal(judge(4), HANG_SLOW);
    set_waiters(2);
    set_rank(2, ACTIVITY_ASLEEP, "work (spawn.py:6)")->rank = 1;
    assert_int_equal(judge(3), HANG_ABSENT);
    assert_contains(said, "waiting for rank 1 on n0: work (spawn.py:6)");
}

static void the_verdict_reads_as_documented(void **state)
{
    (void)state;
    set_waiters(ROWS_MOST);
    struct sample *sample = set_rank(17, ACTIVITY_IN_IO, "fetch_batch (train.py:19)");
    sample->process = 99;
    *sample->sighting.frames[1] = '\0';
    text_copy(sample->file, sizeof sample->file, "/data/x");
    judge(ROWS_MOST);
    assert_string_equal(said, "ddp: waiting for rank 17 on n2: fetch_batch (train.py:19)\n"
                              "ddp:   rank 17 (process 99) is in uninterruptible I/O on /data/x, "
                              "and has been there for 120 s\n"
                              "ddp:     fetch_batch (train.py:19)\n"
                              "ddp:   ranks 0-16,18-4095: main (train.py:40), waiting for 120 s\n");
}

static void among_waiters_the_smallest_groups_are_blamed(void **state)
{
    (void)state;
    set_waiters(1000);
    set_waiter(7, "extra (train.py:9)");
    assert_int_equal(judge(1000), HANG_MISMATCH);
    assert_int_equal(count_in_said("ddp: waiting for"), 1);
    assert_contains(said, "ddp: waiting for rank 7 on n0: extra");

    set_waiters(2);
    set_waiter(1, "extra (train.py:9)");
    assert_int_equal(judge(2), HANG_MISMATCH);
    assert_int_equal(count_in_said("ddp: waiting for"), 2);
    assert_int_equal(hang_judge(rows, 2, WATCH, false).hang, HANG_ALL_WAIT);

    set_waiters(1000);
    assert_int_equal(judge(1000), HANG_ALL_WAIT);
    assert_int_equal(count_in_said("ddp: waiting for"), 0);
}

static void a_rank_stopped_inside_a_wait_is_a_suspect(void **state)
{
    (void)state;
    set_waiters(3);
    rows[1].sample.activity = ACTIVITY_STOPPED;
    rows[1].sample.still = WATCH;
    assert_int_equal(judge(3), HANG_ABSENT);
    assert_contains(said, "ddp: waiting for rank 1 on");
}

static void one_that_finished_is_blamed_only_if_no_other_is_absent(void **state)
{
    (void)state;
    set_waiters(3);
    set_rank(0, ACTIVITY_EXITED, "");
    judge(3);
    assert_contains(said, "ddp: waiting for rank 0 on n0: exited with status 0\n");
    set_waiters(3);
    set_rank(0, ACTIVITY_EXITED, "");
    set_rank(2, ACTIVITY_ASLEEP, "nap (train.py:3)");
    judge(3);
    assert_int_equal(count_in_said("ddp: waiting for"), 1);
    assert_contains(said, "ddp: waiting for rank 2");
}

static void progress_is_no_hang(void **state)
{
    (void)state;
    set_rank(0, ACTIVITY_ASLEEP, "nap");
    set_rank(1, ACTIVITY_COMPUTING, "work");
    assert_int_equal(judge(2), HANG_NONE);

    set_waiter(0, "main")->waited = WATCH - 1;
    set_rank(1, ACTIVITY_COMPUTING, "work");
    assert_int_equal(judge(2), HANG_NONE);

    set_waiter(0, "idle");
    set_rank(1, ACTIVITY_COMPUTING, "work")->since_wait = 1000;
    set_waiter(2, "main")->waited = 10;
    assert_int_equal(judge(3), HANG_NONE);

    set_waiter(0, "init");
    *set_rank(1, ACTIVITY_ASLEEP, "import") = (struct sample){.rank = 1,
                                                              .activity = ACTIVITY_ASLEEP,
                                                              .since_wait = SAMPLE_NEVER,
                                                              .held = 3000,
                                                              .sighting.kind = AT_IMPORT};
    assert_int_equal(judge(2), HANG_NONE);

    set_waiter(0, "main");
    set_rank(1, ACTIVITY_WRITING, "save");
    assert_int_equal(judge(2), HANG_SLOW);
    assert_int_equal(count_in_said("ddp: waiting for"), 0);
}

static void the_same_line_alone_proves_no_wait(void **state)
{
    (void)state;
    set_waiter(0, "main")->wait_is_proven = false;
    set_rank(1, ACTIVITY_COMPUTING, "work");
    assert_int_equal(judge(2), HANG_NONE);
    set_waiter(0, "main")->wait_is_proven = false;
    set_rank(1, ACTIVITY_ASLEEP, "nap")->still = WATCH;
    assert_int_equal(judge(2), HANG_ABSENT);
}

static void without_stacks_only_a_state_can_make_a_suspect(void **state)
{
    static const enum activity others[] = {ACTIVITY_COMPUTING, ACTIVITY_STOPPED};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        text_copy(set_waiter(0, "")->sighting.unreadable, FRAME_TEXT_SIZE, "Yama");
        text_copy(set_rank(1, others[i], "")->sighting.unreadable, FRAME_TEXT_SIZE, "Yama");
        rows[1].sample.still = i ? WATCH : 0;
        assert_int_equal(judge(2), i ? HANG_ABSENT : HANG_UNSURE);
        assert_int_equal(count_in_said("ddp: waiting for rank 1"), i);
        assert_int_equal(count_in_said("no lines: Yama"), 1);
        assert_contains(said, "rank 0: no line, asleep for 120 s");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exactly_the_absent_ranks_of_thousands_are_blamed_on_one_screen),
        cmocka_unit_test(a_monitor_beside_a_rank_that_waits_or_writes_is_no_suspect),
        cmocka_unit_test(the_verdict_reads_as_documented),
        cmocka_unit_test(among_waiters_the_smallest_groups_are_blamed),
        cmocka_unit_test(a_rank_stopped_inside_a_wait_is_a_suspect),
        cmocka_unit_test(one_that_finished_is_blamed_only_if_no_other_is_absent),
        cmocka_unit_test(progress_is_no_hang),
        cmocka_unit_test(the_same_line_alone_proves_no_wait),
        cmocka_unit_test(without_stacks_only_a_state_can_make_a_suspect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
