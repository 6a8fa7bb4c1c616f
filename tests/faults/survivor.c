/*
 * One rank of a seeded job that shrinks after each failure, and ends once the victims are out.
 *
 *   survivor [NAME=VALUE...]
 *     seed, most      as for fault-rank
 *     split=1         the calls use a split of all ranks, in reverse order
 *     victims         ranks with commas between them, which commit `fault` at call `at`
 *     fault           kill, stop, absent, abort or none; the first two strike after `delay`
 *     timeout         replaces COLL_TIMEOUT once the ranks have joined
 *     second          a rank that commits `second_fault`, `second_delay` into its first shrink
 *     late            a rank that calls coll_shrink only after `lateness`
 *
 * Its events are ready, fault, failed (with the ranks blamed), shrunk (with the members), out and
 * done. Ranks are always those of the start.
 */
#include "libcoll/base/util.h"
#include "tests/faults/script.h"
#include "tests/faults/work.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANKS = 256, CALLS_AFTERWARDS = 12 };

static coll_comm_t *comm, *parent;
static int32_t members[MOST_RANKS];
static bool members_known;
static int shrinks;

static bool is_victim(int other)
{
    for (char *rest = (char *)text("victims", ""); *rest; rest += *rest == ',')
        if (strtol(rest, &rest, 10) == other)
            return true;
    return false;
}

static void commit(const char *fault, double delay)
{
    say("fault", fault);
    if (strcmp(fault, "kill") == 0 || strcmp(fault, "stop") == 0)
        strike(*fault == 'k' ? SIGKILL : SIGSTOP, delay);
    if (strcmp(fault, "absent") == 0)
        pause();
    if (strcmp(fault, "abort") == 0)
        coll_abort(comm, "the loss is NaN");
}

static void list(char *line, size_t size, const int *ranks, int count)
{
    line[0] = '\0';
    for (int i = 0; i < count; i++)
        snprintf(line + strlen(line), size - strlen(line), "%s%d", i ? "," : "",
                 members[ranks ? ranks[i] : i]);
}

static coll_status_t introduce(void)
{
    coll_status_t status = coll_allgather(comm, &(int32_t){rank}, members, 1, COLL_INT32);
    char line[1024];
    members_known = !status;
    list(line, sizeof line, NULL, coll_size(comm));
    if (!status)
        say(shrinks ? "shrunk" : "ready", line);
    return status;
}

static bool has_victims(void)
{
    bool any = shrinks == 0;
    for (int i = 0; i < coll_size(comm); i++)
        any |= (is_victim(members[i]) && !is("fault", "abort")) ||
               members[i] == number("second", "-1");
    return any;
}

static coll_status_t work_on(void)
{
    coll_status_t status = introduce();
    for (long call = 1; !status && (call <= CALLS_AFTERWARDS || has_victims()); call++) {
        if (!shrinks && call == number("at", "3") && is_victim(rank))
            commit(text("fault", "kill"), strtod(text("delay", "0"), NULL));
        work_t work = work_draw(comm, hash_step((uint64_t)number("seed", "1"), (uint64_t)call),
                                (size_t)number("most", "4096"));
        work_start(&work, call % 3);
        status = work_wait(&work);
        promise(work_is_right(&work), "the result is right");
        work_free(&work);
    }
    return status;
}

static bool shrink(void)
{
    int ranks[MOST_RANKS], count, size = coll_size(comm);
    char line[1200];
    promise(!coll_failed_ranks(comm, ranks, MOST_RANKS, &count), "the culprits can be asked for");
    list(line, sizeof line, ranks, members_known ? count : 0);
    snprintf(line + strlen(line), sizeof line - strlen(line), ": %s", coll_last_error());
    say("failed", line);
    if (is_victim(rank) && strcmp(text("fault", "kill"), "kill") == 0)
        commit("kill", 0); /* another victim was quicker */
    if (!shrinks && rank == number("late", "-1"))
        usleep((useconds_t)(strtod(text("lateness", "0"), NULL) * 1e6));
    if (!shrinks++ && rank == number("second", "-1"))
        commit(text("second_fault", "kill"), strtod(text("second_delay", "0"), NULL));
    coll_comm_t *smaller;
    if (coll_shrink(comm, &smaller))
        say("out", coll_last_error());
    else
        promise(!coll_failed_ranks(comm, NULL, 0, &count) && count == size - coll_size(smaller),
                "those that were left out are the failed ranks");
    coll_finalize(comm);
    coll_finalize(parent);
    parent = NULL;
    comm = smaller;
    return comm;
}

int main(int argc, char **argv)
{
    script_begin(argc, argv);
    promise(!coll_init(NULL, &comm), coll_last_error());
    if (number("timeout", "0"))
        coll_set_timeout(comm, (double)number("timeout", "0"));
    if (is("split", "1")) {
        parent = comm;
        promise(!coll_split(parent, 0, -rank, &comm), coll_last_error());
    }
    while (work_on() && shrink())
        continue;
    promise(!coll_finalize(comm), coll_last_error());
    say("done", "");
    return 0;
}
