/*
 * A call has passed its deadline. Follow who waits for whom, and blame the ranks where that ends,
 * not those that only wait as well.
 */
#include "libcoll/judge/judge.h"

#include <string.h>

/* A rank that waits on another communicator gets a better verdict there, if given the time. */
static const double ELSEWHERE_GRACE = 2;

typedef struct {
    const roll_t *roll;
    record_t *records;
    const record_t *first; /* the waiter whose call is judged */
    int *needed_by; /* for each rank, a waiter that depends on it, at best a blocked one; or -1 */
    int *reached;   /* the ranks that the call depends on, its own first */
    int count;
    uint64_t other; /* the communicator to ask about next */
} inquiry_t;

typedef bool suspect_t(const inquiry_t *inquiry, int rank);

static bool holds_up(const record_t *record, const record_t *waiter)
{
    if (answered(record) && record->rank < 0)
        return false;
    return waiter->wait.kind == WAIT_MESSAGE || !has_arrived(record, waiter) ||
           (waiter->wait.kind == WAIT_COLLECTIVE && record->completed < waiter->wait.number);
}

static void reach(inquiry_t *inquiry, int rank, int waiter)
{
    const record_t *records = inquiry->records;
    if (records[rank].presence == PRESENCE_HIDDEN)
        rank = records[rank].witness;
    if (rank < 0)
        return;
    int known = inquiry->needed_by[rank];
    if (known < 0)
        inquiry->reached[inquiry->count++] = rank;
    if (known < 0 || (records[known].wait.background && !records[waiter].wait.background))
        inquiry->needed_by[rank] = waiter;
}

static void follow_waits(inquiry_t *inquiry, int first)
{
    /* A later call of a kind depends on all that an earlier one does. This keeps it linear. */
    uint64_t followed[WAIT_KINDS] = {0};
    memset(inquiry->needed_by, -1, (size_t)inquiry->roll->size * sizeof(int));
    inquiry->first = &inquiry->records[first];
    inquiry->count = 0;
    reach(inquiry, first, first);
    for (int i = 0; i < inquiry->count; i++) {
        int waiter = inquiry->reached[i];
        const record_t *record = &inquiry->records[waiter];
        const waiting_t *wait = &record->wait;
        if (!waits(record))
            continue;
        if (wait->kind == WAIT_MESSAGE && wait->peer >= 0) {
            reach(inquiry, wait->peer, waiter);
        } else if (wait->number >= followed[wait->kind]) {
            followed[wait->kind] = wait->number + 1;
            for (int rank = 0; rank < inquiry->roll->size; rank++)
                if (holds_up(&inquiry->records[rank], record))
                    reach(inquiry, rank, waiter);
        }
    }
}

/* The record of a rank that the call depends on, if it has answered. */
static const record_t *needed(const inquiry_t *inquiry, int rank)
{
    const record_t *record = &inquiry->records[rank];
    return inquiry->needed_by[rank] >= 0 && answered(record) ? record : NULL;
}

static bool is_quiet(const inquiry_t *inquiry, int rank)
{
    return is_unresponsive(&inquiry->records[rank]);
}

static bool is_gone(const inquiry_t *inquiry, int rank)
{
    return inquiry->needed_by[rank] >= 0 && is_quiet(inquiry, rank) &&
           inquiry->records[rank].idle >= inquiry->first->timeout;
}

static bool is_idle(const inquiry_t *inquiry, int rank)
{
    const record_t *record = needed(inquiry, rank);
    return record && !waits(record) && record->idle >= inquiry->first->timeout;
}

static bool is_absent(const inquiry_t *inquiry, int rank)
{
    return is_idle(inquiry, rank) && !inquiry->records[rank].elsewhere.kind;
}

static bool is_advancing(const inquiry_t *inquiry, int rank)
{
    const record_t *record = needed(inquiry, rank);
    return record && record->idle < inquiry->first->timeout;
}

static bool is_unheard(const inquiry_t *inquiry, int rank)
{
    return !answered(&inquiry->records[rank]);
}

static bool is_starved(const inquiry_t *inquiry, int rank)
{
    return answered(&inquiry->records[rank]) && inquiry->records[rank].starved;
}

static bool is_cut_off(const inquiry_t *inquiry, int rank)
{
    const record_t *record = &inquiry->records[rank];
    return waits(record) && record->unreachable >= 0 &&
           answered(&inquiry->records[record->unreachable]);
}

/* For a rank that waits in a send or receive: its peer waits in the other half. */
static bool is_paired(const inquiry_t *inquiry, int rank)
{
    const waiting_t *own = &inquiry->records[rank].wait;
    const waiting_t *theirs = own->peer < 0 ? NULL : &inquiry->records[own->peer].wait;
    return theirs && theirs->kind == WAIT_MESSAGE && (theirs->peer == rank || theirs->peer < 0) &&
           theirs->tag == own->tag &&
           (theirs->call.kind == CALL_SEND) != (own->call.kind == CALL_SEND);
}

/* It has yet to make the call that a blocked rank waits for. */
static bool owes_a_call(const inquiry_t *inquiry, int rank)
{
    int by = inquiry->needed_by[rank];
    if (!needed(inquiry, rank) || by == rank || inquiry->records[by].wait.background)
        return false;
    const record_t *waiter = &inquiry->records[by];
    return waiter->wait.kind == WAIT_MESSAGE ? !is_paired(inquiry, by)
                                             : !has_arrived(&inquiry->records[rank], waiter);
}

/* It has requests pending, but is free to make that call. */
static bool is_distracted(const inquiry_t *inquiry, int rank)
{
    const waiting_t *wait = &inquiry->records[rank].wait;
    return owes_a_call(inquiry, rank) && wait->background &&
           (wait->kind == WAIT_MESSAGE ||
            inquiry->records[inquiry->needed_by[rank]].wait.kind == WAIT_MESSAGE);
}

/* What keeps it advancing may be its traffic with the waiter's other threads. */
static bool is_busy(const inquiry_t *inquiry, int rank)
{
    return is_advancing(inquiry, rank) && owes_a_call(inquiry, rank) &&
           inquiry->needed_by[rank] == inquiry->reached[0];
}

static bool is_elsewhere(const inquiry_t *inquiry, int rank)
{
    return (is_idle(inquiry, rank) || is_distracted(inquiry, rank)) &&
           inquiry->records[rank].elsewhere.kind;
}

static bool is_unmatched(const inquiry_t *inquiry, int rank)
{
    const record_t *record = needed(inquiry, rank);
    if (!record || record->wait.kind != WAIT_MESSAGE || record->wait.background)
        return false;
    const record_t *peer = record->wait.peer < 0 ? NULL : &inquiry->records[record->wait.peer];
    /* This rank's part in the collective goes on meanwhile, so the fault lies there. */
    if (peer && peer->wait.kind == WAIT_COLLECTIVE &&
        (has_arrived(record, peer) || record->started > record->completed))
        return false;
    return !is_paired(inquiry, rank);
}

static bool is_throttled(const inquiry_t *inquiry, int rank)
{
    return is_unmatched(inquiry, rank) && inquiry->records[rank].wait.throttled;
}

/* The suspect that has been idle for longest, or -1. */
static int find(const inquiry_t *inquiry, suspect_t *suspect)
{
    int found = -1;
    for (int rank = 0; rank < inquiry->roll->size; rank++)
        if (suspect(inquiry, rank) &&
            (found < 0 || inquiry->records[rank].idle > inquiry->records[found].idle + 0.1))
            found = rank;
    return found;
}

/* A rank's own conduct fails the communicator. The loss of a rank or a link fails the world. */
static finding_t blame(const inquiry_t *inquiry, cause_t cause, int culprit, int witness)
{
    bool exhausted = cause == CAUSE_STARVED || cause == CAUSE_BACKLOG;
    finding_t finding =
        finding_of(exhausted ? COLL_ERR_RESOURCE : COLL_ERR_TIMEOUT, cause, culprit, witness);
    finding.group = cause >= CAUSE_ABSENT ? inquiry->roll->group : 0;
    finding.waiter = inquiry->reached[0];
    for (int rank = 0; rank < inquiry->roll->size; rank++) {
        record_t *record = &inquiry->records[rank];
        record->absent = is_absent(inquiry, rank);
        if (cause == CAUSE_ABSENT ? record->absent
                                  : culprit >= 0 && is_unresponsive(record) &&
                                        record->presence == inquiry->records[culprit].presence)
            rank_set_add(&finding.alike, rank);
    }
    return finding;
}

static finding_t blame_needed(const inquiry_t *inquiry, cause_t cause, int rank)
{
    return blame(inquiry, cause, rank, inquiry->needed_by[rank]);
}

static finding_t blame_unresponsive(const inquiry_t *inquiry, int rank)
{
    const record_t *record = &inquiry->records[rank];
    return blame(inquiry,
                 record->presence == PRESENCE_SILENT    ? CAUSE_SILENT
                 : record->presence == PRESENCE_STOPPED ? CAUSE_STOPPED
                                                        : CAUSE_NOT_JOINED,
                 rank, record->witness);
}

/* A call to a rank without descriptors goes unanswered too. */
static finding_t blame_cut(const inquiry_t *inquiry, int witness)
{
    int rank = inquiry->records[witness].unreachable;
    return blame(inquiry, is_starved(inquiry, rank) ? CAUSE_STARVED : CAUSE_CUT, rank, witness);
}

/* Most ranks only wait for one that waits too, so go to where that ends or runs in a circle. */
static finding_t blame_transport(const inquiry_t *inquiry)
{
    const record_t *records = inquiry->records;
    int rank = -1;
    for (int i = 0; i < inquiry->count && rank < 0; i++)
        if (records[inquiry->reached[i]].awaited >= 0)
            rank = inquiry->reached[i];
    if (rank < 0)
        return blame(inquiry, CAUSE_NO_DATA, -1, -1);
    for (int i = 0; i < inquiry->roll->size && records[records[rank].awaited].awaited >= 0; i++)
        rank = records[rank].awaited;
    return blame(inquiry, CAUSE_NO_DATA, records[rank].awaited, rank);
}

/* The rank is needed here. Is its call on the other communicator held up by one that waits here? */
static finding_t judge_crossing(inquiry_t *inquiry, int rank)
{
    const waiting_t *there = &inquiry->records[rank].elsewhere;
    if (there->group != inquiry->roll->other)
        inquiry->other = there->group;
    for (int i = 0; !inquiry->other && i < inquiry->count; i++) {
        int waiter = inquiry->reached[i];
        const record_t *record = &inquiry->records[waiter];
        if (waits(record) && !record->wait.background && !record->elsewhere.kind &&
            (there->kind == WAIT_MESSAGE ? there->peer == waiter
                                         : record->other_started < there->number))
            return blame(inquiry, CAUSE_CROSSED, rank, waiter);
    }
    return (finding_t){0};
}

/* All ranks answer, and none that the call depends on advances. */
static finding_t judge_standstill(inquiry_t *inquiry)
{
    const record_t *first = inquiry->first;
    int rank = find(inquiry, is_cut_off), elsewhere = find(inquiry, is_elsewhere);
    if (rank >= 0)
        return blame_cut(inquiry, rank);
    if (elsewhere >= 0) {
        finding_t crossing = judge_crossing(inquiry, elsewhere);
        if (crossing.status || inquiry->other || first->idle < first->timeout + ELSEWHERE_GRACE)
            return crossing;
        return blame_needed(inquiry, CAUSE_ELSEWHERE, elsewhere);
    }
    if ((rank = find(inquiry, is_distracted)) >= 0)
        return blame_needed(inquiry, CAUSE_ABSENT, rank);
    if ((rank = find(inquiry, is_throttled)) >= 0)
        return blame(inquiry, CAUSE_BACKLOG, rank, inquiry->records[rank].wait.peer);
    if ((rank = find(inquiry, is_unmatched)) >= 0)
        return blame(inquiry, CAUSE_DEADLOCK, rank, inquiry->records[rank].wait.peer);
    if ((rank = find(inquiry, is_starved)) >= 0)
        return blame(inquiry, CAUSE_STARVED, rank, -1);
    return blame_transport(inquiry);
}

/* The strongest evidence comes first. */
static finding_t judge_expired(inquiry_t *inquiry)
{
    const waiting_t *wait = &inquiry->first->wait;
    bool message = wait->kind == WAIT_MESSAGE, advancing = find(inquiry, is_advancing) >= 0;
    int rank = find(inquiry, is_gone);
    if (rank >= 0)
        return blame_unresponsive(inquiry, rank);
    if (message && is_cut_off(inquiry, inquiry->reached[0]))
        return blame_cut(inquiry, inquiry->reached[0]);
    /* A rank may take as long as it likes over its last work, such as a save. */
    if (wait->call.kind == CALL_FINALIZE && !inquiry->first->wary &&
        find(inquiry, owes_a_call) >= 0) {
        rank = find(inquiry, is_elsewhere);
        return rank >= 0 ? judge_crossing(inquiry, rank) : (finding_t){0};
    }
    /* A receive from any rank needs only one of them. */
    if (!(message && wait->peer < 0 && advancing) && (rank = find(inquiry, is_absent)) >= 0)
        return blame_needed(inquiry, CAUSE_ABSENT, rank);
    if (wait->bypassed && (rank = find(inquiry, is_busy)) >= 0)
        return blame_needed(inquiry, CAUSE_BUSY, rank);
    if (advancing)
        return (finding_t){0};
    /* Even if the call does not need it, addresses pass through it. */
    if ((rank = find(inquiry, is_quiet)) >= 0)
        return blame_unresponsive(inquiry, rank);
    return find(inquiry, is_unheard) < 0 ? judge_standstill(inquiry) : (finding_t){0};
}

static bool waits_alike(const record_t *a, const record_t *b)
{
    return a && a->wait.kind != WAIT_MESSAGE && a->wait.kind == b->wait.kind &&
           a->wait.number == b->wait.number && a->wait.bypassed >= b->wait.bypassed &&
           a->timeout <= b->timeout && a->lost_transport == b->lost_transport;
}

finding_t judge_stalls(const roll_t *roll, uint64_t *other)
{
    inquiry_t inquiry = {roll, roll->records, .needed_by = roll->scratch,
                         .reached = roll->scratch + roll->size};
    finding_t finding = {0};
    for (int rank = 0; rank < roll->size && !finding.status; rank++) {
        const record_t *record = &roll->records[rank];
        bool expired = waits(record) && !record->wait.background && record->idle >= record->timeout;
        if (!answered(record) || !(expired || record->lost_transport) ||
            waits_alike(inquiry.first, record))
            continue;
        follow_waits(&inquiry, rank);
        /* A rank beyond an unresponsive one has given its own verdict, and left. */
        int cause = record->lost_transport ? find(&inquiry, is_quiet) : -1;
        int starved = record->lost_transport ? find(&inquiry, is_starved) : -1;
        if (cause >= 0)
            finding = blame_unresponsive(&inquiry, cause);
        else if (starved >= 0)
            finding = blame(&inquiry, CAUSE_STARVED, starved, -1);
        else if (expired)
            finding = judge_expired(&inquiry);
    }
    *other = inquiry.other;
    return finding;
}
