/* The words of a verdict on a stalled call. */
#include "libcoll/judge/inquiry.h"

#include <inttypes.h>

static void add_rank(const inquiry_t *inquiry, int rank)
{
    verdict_add_rank(inquiry->verdict, inquiry->members, rank);
}

static void add_wait(const inquiry_t *inquiry, const record_t *waiter)
{
    char call[SIGNATURE_TEXT_BYTES];
    if (waiter->wait == WAIT_SETUP)
        verdict_add(inquiry->verdict,
                    inquiry->members->world_rank < 0 ? "coll_init" : "coll_split");
    else
        verdict_add(inquiry->verdict, "%s", signature_describe(&waiter->waiting, call));
    if (waiter->wait == WAIT_COLLECTIVE)
        verdict_add(inquiry->verdict, ", call %" PRIu64, waiter->number);
    if (waiter->wait == WAIT_MESSAGE)
        verdict_add(inquiry->verdict, " with tag %d", waiter->tag);
}

static bool has_arrived_for_first(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    return has_arrived(&inquiry->records[rank], &inquiry->records[inquiry->reached[0]]);
}

static void add_list(const inquiry_t *inquiry, const char *label, suspect_t *suspect, int least)
{
    int count = 0;
    for (int rank = 0; rank < inquiry->size; rank++)
        count += suspect(inquiry, rank);
    if (count < least)
        return;
    verdict_add(inquiry->verdict, " %s: ", label);
    verdict_add_ranks(inquiry->verdict, inquiry->size, suspect, inquiry);
    verdict_add(inquiry->verdict, ".");
}

void blame_add_scene(const inquiry_t *inquiry)
{
    const record_t *waiter = &inquiry->records[inquiry->reached[0]];
    if (waits(waiter)) {
        verdict_add(inquiry->verdict, " Waited %.1f s in ", waiter->idle);
        add_wait(inquiry, waiter);
        if (waiter->wait == WAIT_MESSAGE)
            verdict_add(inquiry->verdict, ", on rank %d", inquiry->reached[0]);
        verdict_add(inquiry->verdict, ".");
        if (waiter->wait != WAIT_MESSAGE)
            add_list(inquiry, "Arrived", has_arrived_for_first, 0);
    }
    add_list(inquiry, "Absent", is_absent, 2);
    add_list(inquiry, "No answer", is_unresponsive, 2);
    add_list(inquiry, "Could not be asked", is_hidden, 1);
}

static void blame_link(const inquiry_t *inquiry, int rank, int witness, const char *or_else)
{
    add_rank(inquiry, rank);
    verdict_add(inquiry->verdict, " cannot be reached from ");
    add_rank(inquiry, witness);
    verdict_add(inquiry->verdict,
                ": the link between them is cut%s. Check the network and firewalls, or choose "
                "another network with --ddp-net or COLL_NET.",
                or_else);
}

void blame_starved(const inquiry_t *inquiry, int rank)
{
    add_rank(inquiry, rank);
    verdict_add(inquiry->verdict, " is out of descriptors, so no connection to it can be made. "
                                  "Raise ulimit -n, or look for a leak.");
    inquiry->verdict->status = COLL_ERR_RESOURCE;
}

/* A call to a rank without descriptors goes unanswered too. */
void blame_cut(const inquiry_t *inquiry, int witness)
{
    int rank = inquiry->records[witness].unreachable;
    if (is_starved(inquiry, rank))
        blame_starved(inquiry, rank);
    else
        blame_link(inquiry, rank, witness, "");
}

void blame_unresponsive(const inquiry_t *inquiry, int rank)
{
    const record_t *record = &inquiry->records[rank];
    if (record->presence == PRESENCE_SILENT) {
        blame_link(inquiry, rank, record->witness, ", or a node has gone silent");
        return;
    }
    add_rank(inquiry, rank);
    if (record->presence == PRESENCE_STOPPED)
        verdict_add(inquiry->verdict,
                    " is stopped: its host answers, but the process does not. Look for a stop "
                    "signal, a debugger, or a node that is out of memory.");
    else if (inquiry->members->world_rank >= 0)
        verdict_add(inquiry->verdict, " has not joined the split that it began: it is stopped, or "
                                      "cannot reach the others.");
    else
        verdict_add(inquiry->verdict,
                    " has not joined: it never started, is stuck or failed before this call, or "
                    "cannot reach the others. See its output; if it is only slow, raise "
                    "COLL_TIMEOUT.");
}

void blame_idle(const inquiry_t *inquiry, int rank)
{
    const record_t *record = &inquiry->records[rank];
    const record_t *waiter = &inquiry->records[inquiry->needed_by[rank]];
    add_rank(inquiry, rank);
    verdict_add(inquiry->verdict, "%s",
                waiter->wait == WAIT_MESSAGE  ? " has not answered"
                : has_arrived(record, waiter) ? " has arrived, but does nothing"
                                              : " has not arrived");
    if (inquiry->needed_by[rank] != inquiry->reached[0]) {
        verdict_add(inquiry->verdict, " (rank %d waits for it in ", inquiry->needed_by[rank]);
        add_wait(inquiry, waiter);
        verdict_add(inquiry->verdict, ")");
    }
    if (record->elsewhere)
        verdict_add(inquiry->verdict, ": it waits on another communicator. See its own error, and "
                                      "use communicators in the same order on all ranks.");
    else
        verdict_add(inquiry->verdict,
                    ": it is busy or stuck in its own code. Inspect its process, %d; if it is "
                    "only slow, raise COLL_TIMEOUT.",
                    inquiry->members[rank].pid);
}

void blame_deadlock(const inquiry_t *inquiry, int rank)
{
    int peer = inquiry->records[rank].waiting.root;
    verdict_add(inquiry->verdict, "deadlock: ");
    add_rank(inquiry, rank);
    verdict_add(inquiry->verdict, " waits in ");
    add_wait(inquiry, &inquiry->records[rank]);
    if (peer != rank) {
        verdict_add(inquiry->verdict, ", while ");
        add_rank(inquiry, peer);
        verdict_add(inquiry->verdict, " waits in ");
        add_wait(inquiry, &inquiry->records[peer]);
    }
    verdict_add(inquiry->verdict, ". Pair each send with a receive, or use coll_isend.");
}

/* Most ranks only wait for one that waits too, so go to where that ends or runs in a circle. */
void blame_transport(const inquiry_t *inquiry)
{
    const record_t *records = inquiry->records;
    int rank = -1;
    for (int i = 0; i < inquiry->count && rank < 0; i++)
        if (records[inquiry->reached[i]].awaited >= 0)
            rank = inquiry->reached[i];
    verdict_add(inquiry->verdict, "all ranks have arrived and answer, but no data moves");
    if (rank >= 0) {
        for (int i = 0; i < inquiry->size && records[records[rank].awaited].awaited >= 0; i++)
            rank = records[rank].awaited;
        verdict_add(inquiry->verdict, " between ");
        add_rank(inquiry, rank);
        verdict_add(inquiry->verdict, " and ");
        add_rank(inquiry, records[rank].awaited);
        verdict_add(inquiry->verdict, ", among others");
    }
    verdict_add(inquiry->verdict,
                ": some link that UCX uses is cut, or drops large packets. Check that network and "
                "its MTUs, or choose another with COLL_NET or UCX_NET_DEVICES.");
}
