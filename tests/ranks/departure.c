/*
 * A rank whose call has returned owes its peers nothing: they finish although it makes no further
 * call. Otherwise a program would hang as soon as that rank waited for them by other means, such
 * as MPI or another communicator.
 */
#include "tests/ranks/call.h"
#include "tests/ranks/harness.h"

#include <stdio.h>
#include <stdlib.h>

enum { LARGE = 700001 }; /* enough chunks for senders to wait for acknowledgements */

static void meet_outside_the_library(void)
{
    static int meetings;
    char event[32];
    snprintf(event, sizeof event, "returned-%d", meetings++);
    mark(event, rank);
    for (int r = 0; r < size; r++)
        await_mark(event, r);
}

/* Connections are still being made during a communicator's first calls. */
static void start_afresh(void)
{
    MUST(coll_finalize(world));
    join_world();
}

static void after_collectives(void)
{
    unsigned char *arena = allocate(call_arena_bytes(LARGE));
    for (int i = 0; i < 40; i++) {
        if (i % 4 == 0)
            start_afresh();
        call_t call;
        call_prepare(&call, mix(i, size), LARGE, arena);
        call.blocking = true;
        call_describe(&call, context, sizeof context);
        MUST(call_start(&call));
        meet_outside_the_library();
        call_check(&call);
    }
    free(arena);
}

/* A late receiver finds the first chunks waiting, and a late sender finds the receives. */
static void after_messages(void)
{
    static const size_t counts[] = {0, 1, 70001, 300001, LARGE};
    for (size_t i = 0; i < 2 * LENGTH(counts); i++) {
        size_t count = counts[i / 2];
        int32_t *values = make_ramp(count, 1, rank + 1);
        start_afresh();
        snprintf(context, sizeof context, "in a message of %zu, rank %zu being late", count, i % 2);
        sleep_ms(rank == (int)i % 2 ? 20 : 0);
        if (rank == 0)
            MUST(coll_send(world, values, count, COLL_INT32, 1, 0));
        if (rank == 1)
            MUST(coll_recv(world, values, count, COLL_INT32, 0, 0));
        meet_outside_the_library();
        check_ramp(values, count, 1, rank == 1 ? 1 : rank + 1);
        free(values);
    }
}

/* The right neighbour's acknowledgements compete for room with the left one's data. */
static void after_a_crowded_exchange(void)
{
    int32_t *sent = make_ramp(LARGE, 1, rank + 1), *received = allocate(LARGE * sizeof *received);
    for (int i = 0; i < 30; i++) {
        coll_request_t *request;
        MUST(coll_isend(world, sent, LARGE, COLL_INT32, (rank + 1) % size, 0, &request));
        MUST(coll_recv(world, received, LARGE, COLL_INT32, (rank + size - 1) % size, 0));
        MUST(coll_wait(request));
        if (i % 2)
            meet_outside_the_library();
        else
            MUST(coll_barrier(world));
    }
    check_ramp(received, LARGE, 1, (rank + size - 1) % size + 1);
    free(sent);
    free(received);
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {SCENARIO(after_collectives), SCENARIO(after_messages),
                                     SCENARIO(after_a_crowded_exchange)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}
