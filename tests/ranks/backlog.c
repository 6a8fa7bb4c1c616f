/* Rank 1 sends to rank 0 faster than that receives. */
#include "tests/ranks/harness.h"

#include <stdlib.h>

enum { COUNT = 32768, MESSAGES = 600, LAST_TAG = 1 }; /* 75 MiB in all */

/* The bound is 4 MiB, and UCX's own buffers come on top. */
static void check_growth(size_t before)
{
    size_t after = resident_bytes();
    CHECK(after < before + (24 << 20) || getenv("SANITIZE"), "grew by %zu MiB",
          (after - before) >> 20);
}

static void receive_all(int32_t *values)
{
    for (int i = 0; i < MESSAGES; i++) {
        MUST(coll_recv(world, values, COUNT, COLL_INT32, 1, 0));
        check_ramp(values, COUNT, 0, 2);
    }
}

static void beside_a_pending_receive(void)
{
    int32_t *values = make_ramp(COUNT, 0, rank + 1);
    if (rank == 0) {
        size_t before = resident_bytes();
        coll_request_t *request;
        MUST(coll_irecv(world, NULL, 0, COLL_INT32, 1, LAST_TAG, &request));
        await_mark("sending", 1);
        sleep_ms(500);
        check_growth(before);
        receive_all(values);
        MUST(coll_wait(request));
    } else {
        for (int i = 0; i < MESSAGES; i++) {
            MUST(coll_send(world, values, COUNT, COLL_INT32, 0, 0));
            if (i == 8)
                mark("sending", 1);
        }
        MUST(coll_send(world, NULL, 0, COLL_INT32, 0, LAST_TAG));
    }
    free(values);
}

static void behind_another_tag(void)
{
    int32_t *values = make_ramp(COUNT, 0, rank + 1);
    coll_request_t *requests[MESSAGES];
    size_t before = resident_bytes();
    if (rank == 0) {
        MUST(coll_recv(world, NULL, 0, COLL_INT32, 1, LAST_TAG));
        check_growth(before);
        receive_all(values);
    } else {
        for (int i = 0; i < MESSAGES; i++)
            MUST(coll_isend(world, values, COUNT, COLL_INT32, 0, 0, &requests[i]));
        MUST(coll_send(world, NULL, 0, COLL_INT32, 0, LAST_TAG));
        for (int i = 0; i < MESSAGES; i++)
            MUST(coll_wait(requests[i]));
    }
    free(values);
}

static void blocked_by_the_bound(void)
{
    int32_t *values = make_ramp(COUNT, 0, 1);
    coll_comm_t *comm;
    int sent = 0;
    MUST(coll_split(world, 0, 0, &comm));
    MUST(coll_set_timeout(comm, 1));
    while (rank == 1 && sent < MESSAGES && !coll_send(comm, values, COUNT, COLL_INT32, 0, 0))
        sent++;
    CHECK(rank == 0 || (sent >= 23 && sent <= 32), "%d sends of 128 KiB went through", sent);
    EXPECT(COLL_ERR_RESOURCE, coll_recv(comm, NULL, 0, COLL_INT32, 1, LAST_TAG));
    check_message("has no room for more of its messages");
    EXPECT(COLL_ERR_RESOURCE, coll_finalize(comm));
    free(values);
}

/* More than UCX's queue holds, while the receiver waits in shared memory. */
static void sent_before_a_barrier(void)
{
    int32_t values[100] = {0};
    MUST(coll_set_timeout(world, 20));
    MUST(rank ? coll_send(world, NULL, 0, COLL_INT32, 0, 0)
              : coll_recv(world, NULL, 0, COLL_INT32, 1, 0));
    for (int i = 0; rank == 1 && i < 1000; i++)
        MUST(coll_send(world, values, LENGTH(values), COLL_INT32, 0, 0));
    MUST(coll_barrier(world));
    for (int i = 0; rank == 0 && i < 1000; i++)
        MUST(coll_recv(world, values, LENGTH(values), COLL_INT32, 1, 0));
}

/* Rank 0 sees each message only after its finalize. Were they kept, a send would wait for ever. */
static void never_received(void)
{
    static int32_t values[1500];
    MUST(coll_set_timeout(world, 20));
    for (int i = 0; i < 800; i++) {
        coll_comm_t *comm;
        MUST(coll_send(world, values, 1, COLL_INT32, !rank, 0));
        MUST(coll_recv(world, values, 1, COLL_INT32, !rank, 0));
        MUST(coll_split(world, 0, 0, &comm));
        if (rank == 1)
            MUST(coll_send(comm, values, LENGTH(values), COLL_INT32, 0, 0));
        MUST(coll_finalize(comm));
    }
}

/* In each round one side is posted first. Quadratic work would take minutes. */
static void many_tags(void)
{
    enum { TAGS = 32000 };
    static int32_t values[TAGS];
    static coll_request_t *requests[TAGS];
    for (int first = 0; first < 2; first++) {
        if (rank != first)
            MUST(coll_barrier(world));
        for (int i = 0; i < TAGS; i++) {
            values[i] = rank ? i : -1;
            MUST(rank
                     ? coll_isend(world, &values[i], 1, COLL_INT32, 0, i, &requests[i])
                     : coll_irecv(world, &values[i], 1, COLL_INT32, 1, TAGS - 1 - i, &requests[i]));
        }
        if (rank == first)
            MUST(coll_barrier(world));
        for (int i = 0; i < TAGS; i++) {
            MUST(coll_wait(requests[i]));
            CHECK(rank || values[i] == TAGS - 1 - i, "receive %d got %d", i, values[i]);
        }
    }
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {
        SCENARIO(beside_a_pending_receive), SCENARIO(behind_another_tag),
        SCENARIO(blocked_by_the_bound),     SCENARIO(sent_before_a_barrier),
        SCENARIO(never_received),           SCENARIO(many_tags)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}
