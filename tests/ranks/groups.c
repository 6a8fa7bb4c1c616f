/* Many communicators in one world, and which waits can time out. */
#include "tests/ranks/harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = 700001 };

static coll_comm_t *copy_of_world(double timeout)
{
    coll_comm_t *comm;
    MUST(coll_split(world, 0, 0, &comm));
    MUST(coll_set_timeout(comm, timeout));
    return comm;
}

/* The first ones are used again once their shared slots have been given back. */
static void a_thousand_splits(void)
{
    enum { SPLITS = 1000 };
    static coll_comm_t *comms[SPLITS];
    MUST(coll_alltoall(world, (char[64]){0}, (char[64]){0}, 1, COLL_INT8));
    check_allreduce(world, LARGE);
    size_t descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    size_t resident = resident_bytes();
    for (int i = 0; i < SPLITS; i++) {
        MUST(coll_split(world, 0, (rank + i) % size, &comms[i]));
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

int main(int argc, char **argv)
{
    static const scenario_t all[] = {
        SCENARIO(a_thousand_splits),     SCENARIO(started_in_any_order),
        SCENARIO(abort_in_mid_transfer), SCENARIO(crossed_calls),
        SCENARIO(nobody_waits),          SCENARIO(slow_finalize),
        SCENARIO(traffic_hides_nothing), SCENARIO(testing_is_waiting),
    };
    return run_scenarios(all, LENGTH(all), argc, argv);
}
