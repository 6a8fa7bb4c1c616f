/*
 * One rank of a seeded job that checks every result, and in which one rank may be told to fail.
 *
 *   fault-rank [NAME=VALUE...]
 *     seed, calls, rounds   rounds go from init to finalize
 *     until                 a file whose appearance ends the calls
 *     most or count         elements
 *     call                  the kind of all calls from `at` on
 *     split=1               half of the calls use a split; with split=2, all do
 *     memory=1              buffers come from coll_mem_alloc
 *     tidy=1                after a split's failure, the world is finalized too
 *     fault, victim, delay (seconds), allowed (allocations or descriptors)
 *     at                    init, split, mem_alloc, finalize or a call's number
 *     stay                  seconds for which the victim lives on at the end
 *     gate                  a file that all ranks wait for at that place
 *
 * It prints lines "rank R EVENT TIME [DETAIL]", for the events ready, gated, fault, passed (the
 * call at which the victim disagrees), failed (with the status and message), broken (a promise)
 * and done.
 */
#include "libcoll/base/util.h"
#include "tests/faults/scarcity.h"
#include "tests/faults/script.h"
#include "tests/faults/work.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { IN_FLIGHT = 3 };

static bool failed;
static char *arenas;

static coll_status_t check(coll_status_t status)
{
    if (status && !failed) {
        char detail[1100];
        snprintf(detail, sizeof detail, "%d %s", status, coll_last_error());
        say("failed", detail);
        failed = true;
    }
    return status;
}

static void commit_fault(coll_comm_t *comm)
{
    double delay = strtod(text("delay", "0"), NULL);
    say("fault", text("fault", ""));
    /* A data loader's worker, which outlives its parent. */
    if (is("fault", "fork-and-kill") && fork() == 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        _exit(coll_barrier(comm) == COLL_ERR_ARGUMENT ? (int)sleep(8) : 1);
    }
    if (is("fault", "kill") || is("fault", "fork-and-kill") || is("fault", "stop"))
        strike(is("fault", "stop") ? SIGSTOP : SIGKILL, delay);
    if (is("fault", "exit"))
        exit(0);
    if (is("fault", "absent"))
        pause();
    if (is("fault", "slow"))
        usleep((useconds_t)(delay * 1e6));
    if (is("fault", "abort"))
        coll_abort(comm, "the loss is NaN");
    if (is("fault", "barrier"))
        check(coll_barrier(comm));
    if (is("fault", "memory"))
        scarcity_fail_allocation(number("allowed", "0"));
    if (is("fault", "descriptors"))
        scarcity_limit_descriptors(number("allowed", "0"));
}

static bool is_victim(void)
{
    return rank == number("victim", "-2");
}

static void arrive(const char *place, coll_comm_t *comm)
{
    if (!is("at", place))
        return;
    if (text("gate", NULL)) {
        say("gated", "");
        while (access(text("gate", ""), F_OK) != 0)
            usleep(1000);
    }
    if (is_victim())
        commit_fault(comm);
}

static void disagree(work_t *work)
{
    work->count += is("fault", "count");
    work->count *= is("fault", "far-count") ? 3 : 1;
    work->count += is("fault", "far-count") ? 100000 : 0;
    work->null_buffers = is("fault", "null");
    if (is("fault", "type")) /* one of the same size */
        work->dtype = work->dtype <= COLL_INT64 ? work->dtype + 4 : work->dtype - 4;
    if (is("fault", "op"))
        work->op = work->op == COLL_SUM ? COLL_MAX : COLL_SUM;
    if (is("fault", "root"))
        work->root = (work->root + 1) % coll_size(work->comm);
    if (is("fault", "call"))
        work->kind = work->kind == WORK_ALLREDUCE ? WORK_ALLGATHER : WORK_ALLREDUCE;
}

static long faulty_call(void)
{
    return number("at", "0");
}

static work_t draw(coll_comm_t *world, coll_comm_t *part, long call)
{
    uint64_t salt = hash_step((uint64_t)number("seed", "1"), (uint64_t)call);
    bool in_part = part && (is("split", "2") || (salt % 2 && call != faulty_call()));
    work_t work = work_draw(in_part ? part : world, salt, (size_t)number("most", "4096"));
    for (int kind = 0; kind < WORK_KINDS; kind++)
        if (is("call", work_names[kind]) && call >= faulty_call())
            work.kind = kind;
    if (text("count", NULL))
        work.count = (size_t)number("count", "");
    if (is_victim() && call == faulty_call()) {
        commit_fault(work.comm);
        disagree(&work);
    }
    return work;
}

/* What the library promises after a failure. */
static void check_aftermath(coll_comm_t *comm, work_t *works, int count)
{
    for (int i = 0; i < count; i++)
        work_reuse(&works[i]);
    double start = clock_seconds();
    promise(coll_barrier(comm) && clock_seconds() < start + 1, "a later call fails at once");
    usleep(30000);
    promise(coll_finalize(comm) && clock_seconds() < start + 3, "finalize returns the failure");
    for (int i = 0; i < count; i++)
        promise(works[i].arena || work_is_untouched(&works[i]), "buffers are left alone");
}

/* Makes `count` calls from `first` on: one blocking, or several in flight. */
static void run_calls(coll_comm_t *world, coll_comm_t *part, long first, int count)
{
    work_t works[IN_FLIGHT];
    coll_comm_t *broken = NULL;
    for (int i = 0; i < count; i++) {
        works[i] = draw(world, part, first + i);
        works[i].arena = arenas ? arenas + (size_t)i * ARENA_BYTES : NULL;
        work_start(&works[i], count == 1);
    }
    for (int i = count - 1; i >= 0; i--) {
        coll_status_t status = work_wait(&works[i]);
        promise(work_is_right(&works[i]), "the result is right");
        if (!status && first + i == faulty_call())
            say("passed", "");
        if (status && !works[i].null_buffers && !failed && check(status))
            broken = works[i].comm;
    }
    if (broken)
        check_aftermath(broken, works, count);
    if (broken && broken != world && is("tidy", "1"))
        coll_finalize(world);
    for (int i = 0; i < count; i++)
        work_free(&works[i]);
}

static bool is_over(coll_comm_t *world, long call)
{
    if (!text("until", NULL))
        return call > number("calls", "20");
    int over = access(text("until", NULL), F_OK) == 0;
    return check(coll_allreduce(world, &over, &over, 1, COLL_INT32, COLL_MAX)) || over;
}

/* After a failure it leaves as programs do, without finalizing its other communicators. */
static void run_job(void)
{
    /* Static, so that the leak checker accepts that. */
    static coll_comm_t *world, *part;
    arrive("init", NULL);
    if (check(coll_init(NULL, &world)))
        return;
    rank = coll_rank(world);
    char size[32];
    snprintf(size, sizeof size, "of %d", coll_size(world));
    say("ready", size);
    arrive("split", world);
    if (failed || (number("split", "0") && check(coll_split(world, rank % 2, -rank, &part))))
        return;
    arrive("mem_alloc", world);
    if (failed || (is("memory", "1") &&
                   check(coll_mem_alloc(world, (size_t)IN_FLIGHT * ARENA_BYTES, (void **)&arenas))))
        return;
    for (long call = 1; !failed && !is_over(world, call);) {
        int count = hash_step((uint64_t)number("seed", "1"), ~(uint64_t)call) % 3 ? 1 : IN_FLIGHT;
        run_calls(world, part, call, count);
        call += count;
    }
    if (failed || check(coll_finalize(part)))
        return;
    arrive("finalize", world);
    check(coll_finalize(world));
}

int main(int argc, char **argv)
{
    script_begin(argc, argv);
    for (long round = number("rounds", "1"); round > 0 && !failed; round--)
        run_job();
    if (is_victim())
        sleep((unsigned)number("stay", "0"));
    bool struck = scarcity_end();
    say("done", struck ? "after a refused allocation" : "");
    return failed;
}
