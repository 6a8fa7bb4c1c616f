/* Failures among three ranks while requests are pending. */
#include "tests/ranks/harness.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int32_t early, value;

static coll_request_t *start_receive(int peer)
{
    coll_request_t *request;
    MUST(coll_irecv(world, &early, 1, COLL_INT32, peer, 1, &request));
    return request;
}

static coll_request_t *start_barrier(void)
{
    coll_request_t *request;
    MUST(coll_ibarrier(world, &request));
    return request;
}

/* Rank 1 waits for rank 0, and that for rank 2. */
static coll_status_t receive_in_a_chain(void)
{
    return coll_recv(world, &value, 1, COLL_INT32, rank ? 0 : 2, 0);
}

static coll_status_t barrier(void)
{
    return coll_barrier(world);
}

/* The others make `call`, while rank `stuck` stays in its own code. */
static void check_blame(int stuck, coll_status_t (*call)(void), coll_request_t *pending)
{
    static int failures;
    char blame[32];
    snprintf(blame, sizeof blame, "failed: rank %d (", stuck);
    MUST(coll_set_timeout(world, 1));
    if (rank == stuck) {
        await_mark("failed", failures);
    } else {
        EXPECT(COLL_ERR_TIMEOUT, call());
        CHECK(strstr(coll_last_error(), blame) && strstr(coll_last_error(), "in its own code"),
              "%s", coll_last_error());
    }
    if (rank == 1)
        mark("failed", failures);
    failures++;
    if (pending)
        EXPECT(COLL_ERR_TIMEOUT, coll_wait(pending));
    EXPECT(COLL_ERR_TIMEOUT, coll_finalize(world));
    join_world();
}

static void on_a_waiting_rank(void)
{
    check_blame(2, receive_in_a_chain, rank == 0 ? start_receive(1) : NULL);
    check_blame(2, receive_in_a_chain, rank == 0 ? start_barrier() : NULL);
}

static void on_the_stuck_rank(void)
{
    check_blame(2, receive_in_a_chain, rank != 1 ? start_barrier() : NULL);
    check_blame(0, barrier, rank == 0 ? start_receive(1) : NULL);
}

/* Rank 0 wakes to rank 1's address, though the descriptors that it names are other files by now. */
static void a_sender_wakes_after_the_failure(void)
{
    int32_t sender = getpid();
    FILE *files[40];
    MUST(coll_broadcast(world, &sender, 1, COLL_INT32, 0));
    if (rank == 0) {
        mark("sending", 0);
        coll_status_t sent = coll_send(world, &value, 1, COLL_INT32, 1, 1);
        CHECK(sent == COLL_OK || sent == COLL_ERR_ABORTED, "%s", coll_last_error());
        mark("woken", 0);
    } else if (rank == 1) {
        await_mark("sending", 0);
        sleep_ms(100);
        kill(sender, SIGSTOP);
        sleep_ms(50);
        coll_request_t *request = start_receive(0);
        sleep_ms(50);
        MUST(coll_abort(world, "as planned"));
        EXPECT(COLL_ERR_ABORTED, coll_wait(request));
        for (size_t i = 0; i < LENGTH(files); i++)
            CHECK((files[i] = tmpfile()), "cannot make a file");
        kill(sender, SIGCONT);
        await_mark("woken", 0);
        for (size_t i = 0; i < LENGTH(files); i++)
            fclose(files[i]);
    }
    EXPECT(COLL_ERR_ABORTED, coll_finalize(world));
    join_world();
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {SCENARIO(on_a_waiting_rank), SCENARIO(on_the_stuck_rank),
                                     SCENARIO(a_sender_wakes_after_the_failure)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}
