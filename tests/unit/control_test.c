/*
 * Real control trees without the engine, so that hundreds of ranks fit on one machine. They meet
 * through the callback wireup. The first argument replaces the number of ranks.
 */
#include "libcoll/control/state.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { MOST_RANKS = 4096, GENERATIONS = 2, PATIENT = 100 };

typedef struct {
    _Atomic size_t size;
    contact_t value;
} slot_t;

/* Memory that all ranks share. */
static struct {
    slot_t store[GENERATIONS][MOST_RANKS];
    char verdicts[MOST_RANKS][1024];
    _Atomic int joined, shrunk;
} * shared;

static int size = 300, culprit;

static void nap(void)
{
    usleep((useconds_t)(1000 + 100 * size));
}

static slot_t *slot_of(const char *key)
{
    char *end;
    long generation = strtol(strchr(key, '/') + 1, &end, 10);
    return &shared->store[generation][strtol(end + 1, NULL, 10)];
}

static int put(void *context, const char *key, const void *value, size_t bytes)
{
    (void)context;
    memcpy(&slot_of(key)->value, value, bytes);
    slot_of(key)->size = bytes;
    return 0;
}

static int get(void *context, const char *key, void *value, size_t capacity, size_t *bytes,
               double timeout)
{
    (void)context, (void)capacity;
    if (!slot_of(key)->size && timeout > 0)
        nap();
    *bytes = slot_of(key)->size;
    memcpy(value, &slot_of(key)->value, *bytes);
    return *bytes == 0;
}

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "%s: %s\n", what, coll_last_error());
        _exit(1);
    }
}

static control_t *join(int rank)
{
    coll_config_t config = {sizeof config, 0, rank, size, {NULL, put, get}};
    control_t *control;
    require(!control_open(&config, &(settings_t){.timeout = PATIENT}, COLL_OK, &control), "open");
    return control;
}

/* Fails unless all but the culprit succeed, or stop themselves. */
static void run_ranks(void (*play)(int rank), int bad_rank)
{
    static pid_t pids[MOST_RANKS];
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    culprit = bad_rank;
    int gate[2]; /* Ranks that ran already would starve the forking of the rest. */
    assert_int_equal(pipe(gate), 0);
    for (int rank = 0; rank < size; rank++) {
        pids[rank] = fork();
        assert_true(pids[rank] >= 0);
        if (pids[rank] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            close(gate[1]);
            require(read(gate[0], &(char){0}, 1) == 0, "gate");
            play(rank);
            _exit(0);
        }
    }
    close(gate[0]);
    close(gate[1]);
    int failures = 0, status;
    for (int rank = 0; rank < size; rank++) {
        if (rank == culprit)
            continue;
        assert_int_equal(waitpid(pids[rank], &status, WUNTRACED), pids[rank]);
        if (!WIFSTOPPED(status))
            failures += status != 0;
        else if (kill(pids[rank], SIGKILL) == 0)
            waitpid(pids[rank], &status, 0);
    }
    if (culprit >= 0 && kill(pids[culprit], SIGKILL) == 0)
        waitpid(pids[culprit], &status, 0);
    assert_int_equal(failures, 0);
}

static void assert_all_say(const char *before, const char *after)
{
    char host[HOST_NAME_MAX + 1], start[256];
    gethostname(host, sizeof host);
    snprintf(start, sizeof start, "%srank %d (%s) %s", before, culprit, host, after);
    for (int rank = 0; rank < size; rank++)
        if (rank != culprit && strncmp(shared->verdicts[rank], start, strlen(start)) != 0)
            fail_msg("rank %d says: %s", rank, shared->verdicts[rank]);
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    require(folder, "opendir");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void play_well(int rank)
{
    static int all[MOST_RANKS];
    int descriptors = count_descriptors();
    for (int generation = 0; generation < GENERATIONS; generation++) {
        control_t *control = join(rank);
        require(!control_allgather(control, &rank, sizeof rank, all), "allgather");
        for (int other = 0; other < size; other++)
            require(all[other] == other, "gathered");
        require(!control_publish(control, &rank, sizeof rank), "publish");
        int peer = (rank * 7 + 1) % size;
        while (!control_lookup(control, peer))
            nap();
        require(*(const int *)control_lookup(control, peer) == peer, "address");
        require(count_descriptors() <= descriptors + 2 * TREE_FANOUT + 3, "bounded descriptors");
        control_leave(control);
        for (; !control_left(control); nap())
            require(!control->world.status, control->world.verdict.text);
        control_close(control);
    }
    require(count_descriptors() == descriptors, "closed descriptors");
}

static void ranks_meet_twice_through_one_store(void **state)
{
    (void)state;
    run_ranks(play_well, -1);
}

/* The culprit raises `signal`, or without one runs ahead with another first call. */
static void play_fault(int rank, int signal, double timeout)
{
    static group_t group = {.id = 1};
    control_t *control = join(rank);
    group.rank = rank;
    control_add(control, &group);
    for (shared->joined++; shared->joined < size;)
        nap();
    stall_t stall = {{.number = 1, .call.kind = CALL_BROADCAST, .kind = WAIT_COLLECTIVE},
                     clock_seconds(),
                     timeout,
                     -1,
                     -1};
    if (rank == culprit) {
        raise(signal);
        for (uint64_t i = 0, stamp = 0; i < 127; i++)
            stamp = call_log_start(&group.log, stamp, &(signature_t){!i, .kind = CALL_BROADCAST});
        pause();
    }
    call_log_start(&group.log, 0, &stall.wait.call);
    for (; !group.status; nap())
        control_stalled(control, &group, &stall);
    snprintf(shared->verdicts[rank], sizeof *shared->verdicts, "%s", group.verdict.text);
}

static void play_death(int rank)
{
    play_fault(rank, SIGKILL, PATIENT);
}

static void play_stop(int rank)
{
    play_fault(rank, SIGSTOP, 1 + size / 500.0);
}

static void play_mismatch(int rank)
{
    play_fault(rank, 0, PATIENT);
}

static void all_name_a_dead_root_inner_rank_or_leaf(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        run_ranks(play_death, i < 2 ? i : size - 1);
        assert_all_say("", "has died");
    }
}

static void all_name_a_stopped_root_or_inner_rank(void **state)
{
    (void)state;
    for (int rank = 0; rank < 2; rank++) {
        run_ranks(play_stop, rank);
        assert_all_say("", "is stopped");
    }
}

static void all_name_a_rank_that_disagreed_and_ran_ahead(void **state)
{
    (void)state;
    run_ranks(play_mismatch, size / 2);
    assert_all_say("the ranks disagree at call 1: ", "called coll_broadcast(count=1,");
}

/* The last rank has died. More ranks are stopped than can be called in two turns. */
static void play_shrink(int rank)
{
    enum { STOPPED = 26 };
    static int ranks[MOST_RANKS];
    static bool survives[MOST_RANKS];
    control_t *control = join(rank), *smaller;
    for (shared->joined++; shared->joined < size;)
        nap();
    if (rank == culprit)
        raise(SIGKILL);
    while (!control->world.status)
        nap();
    for (shared->joined++; shared->joined < 2 * size - 1;)
        nap();
    if (rank >= culprit - STOPPED)
        raise(SIGSTOP);
    for (int other = 0; other < size; other++)
        ranks[other] = other;
    alarm(30);
    shrink_spec_t spec = {control_id(control), ranks, size, rank, &control->settings};
    require(!control_shrink(control, &spec, survives, &smaller), "shrink");
    require(control_size(smaller) == culprit - STOPPED, "survivors");
    for (shared->shrunk++; shared->shrunk < culprit - STOPPED;)
        nap();
}

static void many_silent_ranks_do_not_hold_up_a_shrink(void **state)
{
    (void)state;
    int usual = size;
    size = 56;
    run_ranks(play_shrink, size - 1);
    size = usual;
}

static double silence_after(double asked_ago, double listened_ago)
{
    static control_t control = {.neighbours.count = 1};
    double now = clock_seconds();
    control.neighbours.at[PARENT].asked_at = now - asked_ago;
    control.roll.listened_at = now - listened_ago;
    roll_call_advance(&control, &(watch_t){.until = INFINITY});
    return now - control.neighbours.at[PARENT].asked_at;
}

static void a_pause_of_the_asker_is_not_its_neighbours_silence(void **state)
{
    (void)state;
    assert_true(silence_after(10, 10) < 0.5);
    assert_true(silence_after(10, 0) > 5);
}

int main(int argc, char **argv)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    size = 40; /* each process is then large */
#endif
    if (argc > 1)
        size = (int)min_size(strtoul(argv[1], NULL, 10), MOST_RANKS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_meet_twice_through_one_store),
        cmocka_unit_test(all_name_a_dead_root_inner_rank_or_leaf),
        cmocka_unit_test(all_name_a_stopped_root_or_inner_rank),
        cmocka_unit_test(all_name_a_rank_that_disagreed_and_ran_ahead),
        cmocka_unit_test(many_silent_ranks_do_not_hold_up_a_shrink),
        cmocka_unit_test(a_pause_of_the_asker_is_not_its_neighbours_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
