/* Many communicators in one world, and which waits can time out. */
#include "tests/ranks/harness.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGE = 700001 };

static coll_comm_t *copy_of_world(double timeout)
{
    coll_comm_t *comm;
    MUST(coll_split(world, 0, 0, &comm));
    MUST(coll_set_timeout(comm, timeout));
    return comm;
}

/* Of three ranks. The first ones are used again once their shared slots have been given back. */
static void a_thousand_splits(void)
{
    enum { SPLITS = 1000 };
    static coll_comm_t *comms[SPLITS];
    MUST(coll_alltoall(world, (char[64]){0}, (char[64]){0}, 1, COLL_INT8));
    check_allreduce(world, LARGE);
    size_t descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    size_t resident = resident_bytes();
    for (int i = 0; i < SPLITS; i++) {
        MUST(i % 2 ? coll_split(world, 0, (rank + i) % size, &comms[i])
                   : coll_subgroup(world, (int[]){i % 3, (i + 1) % 3, (i + 2) % 3}, 3, &comms[i]));
        check_allreduce(comms[i], i % 10 ? 10 : 100000);
    }
    size_t each = (resident_bytes() - resident) / SPLITS;
    CHECK(count_entries("/proc/self/fd") <= descriptors, "splits took descriptors");
    CHECK(count_entries("/proc/self/task") <= threads, "splits took threads");
    CHECK(each < 65536 || getenv("SANITIZE"), "a split takes %zu bytes", each);
    for (int i = 0; i < SPLITS; i++) {
        if (i < 40)
            check_allreduce(comms[i], 50001);
        MUST(coll_finalize(comms[i]));
    }
}

/* More of them than keep their slots or have a spare pool. */
static void started_in_any_order(void)
{
    enum { COMMS = 20, COUNT = 100001 };
    coll_comm_t *comms[COMMS];
    coll_request_t *requests[COMMS];
    int32_t *values[COMMS];
    for (int i = 0; i < COMMS; i++)
        comms[i] = copy_of_world(100);
    for (int turn = 0; turn < COMMS; turn++) {
        int i = rank % 2 ? turn : COMMS - 1 - turn;
        values[i] = make_ramp(COUNT, i, rank + 1);
        MUST(coll_iallreduce(comms[i], values[i], values[i], COUNT, COLL_INT32, COLL_SUM,
                             &requests[i]));
    }
    for (int i = 0; i < COMMS; i++) {
        MUST(coll_wait(requests[i]));
        check_ramp(values[i], COUNT, i, triangle(size));
        free(values[i]);
        MUST(coll_finalize(comms[i]));
    }
}

/* Rank 1 never joins the broadcast, whose sends wait to be matched. */
static void abort_in_mid_transfer(void)
{
    coll_comm_t *comm = copy_of_world(100);
    int32_t *values = make_ramp(LARGE, 0, 1), *offered = make_ramp(LARGE, 0, 1);
    coll_request_t *requests[2] = {0};
    check_allreduce(comm, 1);
    if (rank != 1) {
        MUST(coll_ibroadcast(comm, values, LARGE, COLL_INT32, 0, &requests[0]));
        MUST(coll_isend(comm, offered, LARGE, COLL_INT32, 1, 0, &requests[1]));
    }
    check_allreduce(world, LARGE);
    if (rank == 0)
        MUST(coll_abort(comm, "as planned"));
    if (rank != 1) {
        EXPECT(COLL_ERR_ABORTED, coll_wait(requests[1]));
        coll_wait(requests[0]);
    }
    free(values);
    free(offered);
    check_allreduce(world, LARGE);
    EXPECT(COLL_ERR_ABORTED, coll_finalize(comm));
}

static void crossed_calls(void)
{
    coll_comm_t *comms[] = {copy_of_world(1), copy_of_world(1)};
    int32_t value = 1;
    EXPECT(COLL_ERR_TIMEOUT,
           rank == 0 ? coll_barrier(comms[0])
                     : coll_allreduce(comms[1], &value, &value, 1, COLL_INT32, COLL_SUM));
    const char *words = strstr(coll_last_error(), "deadlock: ");
    CHECK(words && strstr(words, "coll_barrier()") && strstr(words, "coll_allreduce(count=1,"),
          "%s", coll_last_error());
    check_allreduce(world, 1);
    for (int i = 0; i < 2; i++)
        EXPECT(COLL_ERR_TIMEOUT, coll_finalize(comms[i]));
}

/* Rank 0 even tests its receive, between calls on the other communicator. */
static void nobody_waits(void)
{
    coll_comm_t *quiet = copy_of_world(0.3);
    int32_t got = -1, mine = rank;
    coll_request_t *request;
    MUST(coll_irecv(quiet, &got, 1, COLL_INT32, !rank, 0, &request));
    for (int step = 0; step < 25; step++) {
        bool done;
        if (rank == 0)
            MUST(coll_test(request, &done));
        check_allreduce(world, 1);
        sleep_ms(40);
    }
    MUST(coll_set_timeout(quiet, 100));
    MUST(coll_send(quiet, &mine, 1, COLL_INT32, !rank, 0));
    MUST(coll_wait(request));
    CHECK(got == !rank, "received %d", got);
    MUST(coll_finalize(quiet));
}

/* Once in the barrier of a finalize, and once in the goodbye of a rank without the split. */
static void slow_finalize(void)
{
    coll_comm_t *alone;
    MUST(coll_split(world, rank == 0 ? 0 : -1, 0, &alone));
    MUST(coll_set_timeout(world, 0.4));
    sleep_ms(rank == 0 ? 1100 : 0);
    MUST(coll_finalize(world));
    sleep_ms(rank == 0 ? 1100 : 0);
    MUST(coll_finalize(alone));
    join_world();
}

static void *receive_in_vain(void *comm)
{
    int32_t value;
    EXPECT(COLL_ERR_TIMEOUT, coll_recv(comm, &value, 1, COLL_INT32, 1, 9));
    check_message("has not answered");
    return NULL;
}

static void traffic_hides_nothing(void)
{
    coll_comm_t *comm = copy_of_world(1);
    pthread_t thread = {0};
    int32_t value = 0;
    if (rank == 0)
        CHECK(pthread_create(&thread, NULL, receive_in_vain, comm) == 0, "no thread");
    for (int i = 0; !coll_allreduce(comm, &value, &value, 1, COLL_INT32, COLL_SUM); i++) {
        CHECK(i < 10000, "the receive never timed out");
        sleep_ms(2);
    }
    check_message("coll_recv(count=1, int32, peer=1) with tag 9");
    if (rank == 0)
        pthread_join(thread, NULL);
    EXPECT(COLL_ERR_TIMEOUT, coll_finalize(comm));
}

static void testing_is_waiting(void)
{
    coll_comm_t *comm = copy_of_world(0.5);
    if (rank == 0) {
        coll_request_t *request;
        MUST(coll_ibarrier(comm, &request));
        for (bool done = false; !done; sleep_ms(10))
            coll_test(request, &done);
        EXPECT(COLL_ERR_TIMEOUT, coll_wait(request));
        check_message("in its own code");
        mark("failed", 0);
    }
    await_mark("failed", 0);
    EXPECT(COLL_ERR_TIMEOUT, coll_finalize(comm));
}

static coll_comm_t *subgroup(coll_comm_t *parent, const int *ranks, int count)
{
    coll_comm_t *comm;
    MUST(coll_subgroup(parent, ranks, count, &comm));
    CHECK(coll_size(comm) == count && ranks[coll_rank(comm)] == coll_rank(parent),
          "this is rank %d of %d", coll_rank(comm), coll_size(comm));
    return comm;
}

/* Lists of any length and order, of a parent whose ranks are not the world's. */
static void drawn_subgroups(void)
{
    enum { MOST = 16, ROUNDS = 60 };
    coll_comm_t *parent, *comms[ROUNDS] = {0};
    const char *name = getenv("COLL_TEST_NODE");
    int32_t node = name ? *name : 0, nodes[MOST];
    MUST(coll_split(world, 0, -rank, &parent));
    MUST(coll_allgather(parent, &node, nodes, 1, COLL_INT32));
    for (uint64_t round = 0, random = 1; round < ROUNDS; round++) {
        int ranks[MOST] = {0}, count = 1 + (int)draw(&random, (size_t)size), locals = 0;
        bool member = false;
        for (int i = 0; i < size; i++) {
            size_t other = draw(&random, (size_t)i + 1);
            ranks[i] = ranks[other];
            ranks[other] = i;
        }
        for (int i = 0; i < count; i++) {
            member |= ranks[i] == coll_rank(parent);
            locals += nodes[ranks[i]] == node;
        }
        if (!member)
            continue;
        comms[round] = subgroup(parent, ranks, count);
        CHECK(coll_local_size(comms[round]) == locals, "%d local ranks, not %d",
              coll_local_size(comms[round]), locals);
        check_allreduce(comms[round], round % 4 ? 3 : 70001);
    }
    MUST(coll_finalize(parent));
    for (int round = 0; round < ROUNDS; round++) {
        if (comms[round])
            check_allreduce(comms[round], 1001);
        MUST(coll_finalize(comms[round]));
    }
}

/* Of three ranks. The last is in its own code throughout the first subgroup's life. */
static void subgroup_mistakes(void)
{
    coll_comm_t *comm, *parent;
    if (rank < 2) {
        MUST(coll_finalize(subgroup(world, (int[]){1, 0}, 2)));
        mark("finished", rank);
    }
    await_mark("finished", 0);
    EXPECT(COLL_ERR_ARGUMENT, coll_subgroup(world, (int[]){rank, 3}, 2, &comm));
    check_message("rank 3, but the ranks are 0 to 2");
    EXPECT(COLL_ERR_ARGUMENT, coll_subgroup(world, (int[]){rank, rank}, 2, &comm));
    check_message("twice");
    EXPECT(COLL_ERR_ARGUMENT, coll_subgroup(world, (int[]){!rank}, 1, &comm));
    check_message("not in its list");
    EXPECT(COLL_ERR_ARGUMENT, coll_subgroup(world, NULL, 0, &comm));

    /* Rank 1 gives another list of the same length, and then a shorter one. */
    for (int count = 3; count >= 2; count--) {
        parent = copy_of_world(100);
        EXPECT(COLL_ERR_MISMATCH, rank != 1    ? coll_subgroup(parent, (int[]){0, 1, 2}, 3, &comm)
                                  : count == 3 ? coll_subgroup(parent, (int[]){0, 2, 1}, 3, &comm)
                                               : coll_subgroup(parent, (int[]){0, 1}, 2, &comm));
        check_message("called coll_subgroup with another list than rank 1");
        CHECK(!comm, "there is a result");
        EXPECT(COLL_ERR_MISMATCH, coll_finalize(parent));
    }

    /* Each takes the other for the first, and so has an answer at once. */
    parent = copy_of_world(100);
    if (rank < 2)
        EXPECT(COLL_ERR_MISMATCH, coll_subgroup(parent, (int[]){!rank, rank}, 2, &comm));
    EXPECT(COLL_ERR_MISMATCH, coll_finalize(parent));

    parent = copy_of_world(0.5);
    if (rank < 2) {
        EXPECT(COLL_ERR_TIMEOUT, coll_subgroup(parent, (int[]){0, 1, 2}, 3, &comm));
        check_message("coll_subgroup() failed: rank 2 (");
        mark("failed", rank);
    }
    await_mark("failed", 0);
    EXPECT(COLL_ERR_TIMEOUT, coll_finalize(parent));
}

static void *wait_in_a_barrier(void *comm)
{
    MUST(coll_barrier(comm));
    return NULL;
}

/* Each rank joins the barrier that its neighbour's thread waits in only after all other work. */
static void a_blocked_thread_stalls_no_other(void)
{
    coll_comm_t *comms[] = {copy_of_world(100), copy_of_world(100)};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, wait_in_a_barrier, comms[rank == 0]) == 0, "no thread");
    for (int i = 0; i < 60; i++) {
        coll_comm_t *comm = copy_of_world(100);
        check_allreduce(comm, i % 10 ? 5 : LARGE);
        MUST(coll_finalize(comm));
    }
    MUST(coll_barrier(comms[rank != 0]));
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++)
        MUST(coll_finalize(comms[i]));
}

/* Ranks tell their neighbours in other worlds of a failure, whose culprit has no number there. */
static void worlds_of_two_sizes(void)
{
    coll_comm_t *pair = NULL, *small = NULL, *large;
    if (rank < 2) {
        pair = subgroup(world, (int[]){0, 1}, 2);
        MUST(coll_shrink(pair, &small));
    }
    MUST(coll_init(NULL, &large));
    coll_barrier(large);
    if (rank == 2)
        MUST(coll_abort(large, "as planned"));
    EXPECT(COLL_ERR_ABORTED, coll_finalize(large));
    if (small) {
        check_allreduce(small, 1);
        MUST(coll_finalize(small));
        EXPECT(COLL_ERR_ABORTED, coll_finalize(pair));
    }
}

static void dawdle(int number)
{
    (void)number;
    poll(NULL, 0, 500);
}

/* Rank 1 is held up inside coll_subgroup, where its control thread hears of the shrink. */
static void shrunk_while_it_forms(void)
{
    MUST(coll_finalize(subgroup(world, (int[]){0, 1}, 2))); /* connects the two */
    if (rank == 1) {
        signal(SIGALRM, dawdle);
        ualarm(100000, 0);
    } else {
        usleep(200000);
    }
    coll_comm_t *pair = subgroup(world, (int[]){0, 1}, 2), *shrunk;
    MUST(coll_shrink(pair, &shrunk));
    CHECK(coll_size(shrunk) == 2, "%d ranks go on", coll_size(shrunk));
    MUST(coll_finalize(shrunk));
    EXPECT(COLL_ERR_ABORTED, coll_finalize(pair));
}

static void a_forked_child_is_refused(void)
{
    int status;
    if (fork() == 0)
        _exit(coll_barrier(world) != COLL_ERR_ARGUMENT || !strstr(coll_last_error(), "forked"));
    CHECK(wait(&status) > 0 && status == 0, "the child ended with %#x", status);
    check_allreduce(world, 1);
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {
        SCENARIO(a_thousand_splits),
        SCENARIO(started_in_any_order),
        SCENARIO(abort_in_mid_transfer),
        SCENARIO(crossed_calls),
        SCENARIO(nobody_waits),
        SCENARIO(slow_finalize),
        SCENARIO(traffic_hides_nothing),
        SCENARIO(testing_is_waiting),
        SCENARIO(drawn_subgroups),
        SCENARIO(subgroup_mistakes),
        SCENARIO(a_blocked_thread_stalls_no_other),
        SCENARIO(a_forked_child_is_refused),
        SCENARIO(worlds_of_two_sizes),
        SCENARIO(shrunk_while_it_forms),
    };
    return run_scenarios(all, LENGTH(all), argc, argv);
}
