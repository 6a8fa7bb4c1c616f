/* Requests, the progress thread, and calls from several threads. */
#include "tests/ranks/harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LARGE = 300001 }; /* more elements than slots or eager messages hold */

typedef struct {
    int32_t *values;
    size_t count;
    int salt;
    coll_request_t *request;
} sum_t;

static sum_t sum_start(int salt, size_t count)
{
    sum_t sum = {make_ramp(count, salt, rank + 1), count, salt, NULL};
    MUST(coll_iallreduce(world, sum.values, sum.values, count, COLL_INT32, COLL_SUM, &sum.request));
    return sum;
}

static void sum_finish(sum_t sum)
{
    MUST(coll_wait(sum.request));
    check_ramp(sum.values, sum.count, sum.salt, triangle(size));
    free(sum.values);
}

static size_t varied_count(int i)
{
    return mix(i, 0) % (i % 20 ? 300 : LARGE / 4);
}

static void any_order(void)
{
    enum { REQUESTS = 300 };
    sum_t sums[REQUESTS];
    for (int i = 0; i < REQUESTS; i++)
        sums[i] = sum_start(i, varied_count(i));
    check_allreduce(world, 100);
    uint64_t random = rank;
    for (size_t left = REQUESTS; left > 0; left--) {
        size_t i = draw(&random, left);
        sum_finish(sums[i]);
        sums[i] = sums[left - 1];
    }
}

/* The others start after rank 0's last call, and can finish only if it advances by itself. */
static void background_progress(void)
{
    if (rank == 0) {
        sum_t first = sum_start(1, LARGE), second = sum_start(1, 3);
        mark("started", 0);
        for (int r = 1; r < size; r++)
            await_mark("finished", r);
        sum_finish(first);
        sum_finish(second);
    } else {
        await_mark("started", 0);
        sleep_ms(50); /* long enough for its progress thread to fall asleep */
        check_allreduce(world, LARGE);
        check_allreduce(world, 3);
        mark("finished", rank);
    }
}

static void test_never_waits(void)
{
    if (rank != 0)
        await_mark("tested", 0);
    sum_t sum = sum_start(2, 1000);
    bool done = true;
    if (rank == 0) {
        MUST(coll_test(sum.request, &done));
        CHECK(!done, "done before the others began");
        mark("tested", 0);
    }
    for (done = false; !done; sleep_ms(1))
        MUST(coll_test(sum.request, &done));
    check_ramp(sum.values, sum.count, sum.salt, triangle(size));
    MUST(coll_test(sum.request, &done));
    CHECK(done, "no longer done");
    sum_finish(sum);
}

static void barrier_holds_all(void)
{
    for (int late = 0; late < size; late++) {
        if (rank == late) {
            sleep_ms(20);
            mark("arrived", late);
        }
        MUST(late % 2 ? coll_broadcast(world, NULL, 0, COLL_INT8, 0) : coll_barrier(world));
        CHECK(is_marked("arrived", late), "left before rank %d arrived", late);
    }
}

static void check_idle(void)
{
    struct rusage before, after;
    sleep_ms(100);
    getrusage(RUSAGE_SELF, &before);
    sleep_ms(300);
    getrusage(RUSAGE_SELF, &after);
    long wakeups = after.ru_nvcsw - before.ru_nvcsw;
    long used_us = (after.ru_utime.tv_sec - before.ru_utime.tv_sec) * 1000000 +
                   (after.ru_stime.tv_sec - before.ru_stime.tv_sec) * 1000000 +
                   after.ru_utime.tv_usec - before.ru_utime.tv_usec + after.ru_stime.tv_usec -
                   before.ru_stime.tv_usec;
    CHECK(wakeups < 15 && used_us < 15000, "%ld wakeups and %ld us of CPU while idle", wakeups,
          used_us);
}

/* Must come first, before any `i` call. */
static void thread_on_demand(void)
{
    check_allreduce(world, 1);
    check_allreduce(world, LARGE);
    size_t threads = count_entries("/proc/self/task");
    if (rank != 0)
        await_mark("counted", 0);
    sum_t sum = sum_start(3, LARGE);
    if (rank == 0) {
        CHECK(count_entries("/proc/self/task") == threads + 1, "no thread was started just now");
        mark("counted", 0);
    }
    sum_finish(sum);
    sum_finish(sum_start(4, LARGE));
    CHECK(count_entries("/proc/self/task") <= threads + 1, "a second thread was started");
    MUST(coll_barrier(world));
    check_idle();
}

static void *finish_sums(void *queue)
{
    for (sum_t sum; read(*(int *)queue, &sum, sizeof sum) == sizeof sum;)
        sum_finish(sum);
    return NULL;
}

static void waiter_and_starter(void)
{
    int queue[2];
    pthread_t waiters[2];
    CHECK(pipe(queue) == 0, "no pipe");
    for (size_t i = 0; i < LENGTH(waiters); i++)
        CHECK(pthread_create(&waiters[i], NULL, finish_sums, queue) == 0, "no thread");
    for (int i = 0; i < 200; i++) {
        sum_t sum = sum_start(i, varied_count(i));
        CHECK(write(queue[1], &sum, sizeof sum) == sizeof sum, "cannot pass a request on");
        if (i % 16 == 0)
            check_allreduce(world, i);
    }
    close(queue[1]);
    for (size_t i = 0; i < LENGTH(waiters); i++)
        pthread_join(waiters[i], NULL);
    close(queue[0]);
}

static void *receive_from_left(void *value)
{
    MUST(coll_recv(world, value, 1, COLL_INT32, (rank + size - 1) % size, 0));
    return NULL;
}

/* A blocked thread waits for what only a later call of another thread brings about. */
static void waiter_lets_others_in(void)
{
    int32_t got = -1, mine = rank;
    pthread_t waiter;
    CHECK(pthread_create(&waiter, NULL, receive_from_left, &got) == 0, "no thread");
    sleep_ms(30);
    check_allreduce(world, LARGE);
    MUST(coll_send(world, &mine, 1, COLL_INT32, (rank + 1) % size, 0));
    pthread_join(waiter, NULL);
    CHECK(got == (rank + size - 1) % size, "received %d", got);
}

static void *use_and_finalize(void *comm)
{
    for (int i = 0; i < 40; i++)
        check_allreduce(comm, varied_count(i));
    MUST(coll_finalize(comm));
    return NULL;
}

static void communicator_per_thread(void)
{
    pthread_t threads[2];
    for (size_t i = 0; i < LENGTH(threads); i++) {
        coll_comm_t *comm;
        MUST(coll_split(world, 0, i ? -rank : rank, &comm));
        CHECK(pthread_create(&threads[i], NULL, use_and_finalize, comm) == 0, "no thread");
    }
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

static void *wait_for_the_abort(void *request)
{
    EXPECT(COLL_ERR_ABORTED, coll_wait(request));
    return NULL;
}

/* The last rank starts nothing. Buffers are freed at once, so a sanitizer sees any late use. */
static void abort_ends_all_waiters(void)
{
    int32_t *sent = make_ramp(2 * (size_t)LARGE, 0, 1), *received = make_ramp(1, 0, 1);
    if (rank < size - 1) {
        sum_t sum = sum_start(0, LARGE);
        coll_request_t *requests[3] = {sum.request};
        pthread_t waiters[LENGTH(requests)];
        MUST(coll_isend(world, sent, 2 * (size_t)LARGE, COLL_INT32, !rank, 0, &requests[1]));
        MUST(coll_irecv(world, received, 1, COLL_INT32, size - 1, 0, &requests[2]));
        for (size_t i = 0; i < LENGTH(waiters); i++)
            CHECK(!pthread_create(&waiters[i], NULL, wait_for_the_abort, requests[i]), "no thread");
        mark("waiting", rank);
        for (int r = 0; rank == 0 && r < size - 1; r++)
            await_mark("waiting", r);
        if (rank == 0)
            MUST(coll_abort(world, "as planned"));
        for (size_t i = 0; i < LENGTH(waiters); i++)
            pthread_join(waiters[i], NULL);
        free(sum.values);
    }
    free(sent);
    free(received);
    mark("freed", rank);
    await_mark("freed", 0);
    EXPECT(COLL_ERR_ABORTED, coll_finalize(world));
    join_world();
}

static void finalize_completes_requests(void)
{
    sum_t sums[] = {sum_start(5, LARGE), sum_start(6, 1)};
    MUST(coll_finalize(world));
    sum_finish(sums[1]);
    sum_finish(sums[0]);
    join_world();
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {
        SCENARIO(any_order),
        SCENARIO(background_progress),
        SCENARIO(test_never_waits),
        SCENARIO(barrier_holds_all),
        SCENARIO(thread_on_demand),
        SCENARIO(waiter_and_starter),
        SCENARIO(waiter_lets_others_in),
        SCENARIO(communicator_per_thread),
        SCENARIO(abort_ends_all_waiters),
        SCENARIO(finalize_completes_requests),
    };
    return run_scenarios(all, LENGTH(all), argc, argv);
}
