/*
 * A call has passed its deadline. Follow who waits for whom, and blame the ranks where that ends,
 * not those that only wait as well.
 */
#include "libcoll/judge/inquiry.h"

#include <string.h>

/* A shorter silence may be a busy processor. */
static const double SHORTEST_SILENCE = 0.75;

/* A rank that waits on another communicator gets a better verdict there, if given the time. */
static const double ELSEWHERE_GRACE = 2;

static bool holds_up(const record_t *record, const record_t *waiter)
{
    return !has_arrived(record, waiter) ||
           (waiter->wait == WAIT_COLLECTIVE && record->completed < waiter->number);
}

static void reach(inquiry_t *inquiry, int rank, int waiter)
{
    if (inquiry->records[rank].presence == PRESENCE_HIDDEN)
        rank = inquiry->records[rank].witness;
    if (rank < 0)
        return;
    int known = inquiry->needed_by[rank];
    if (known < 0)
        inquiry->reached[inquiry->count++] = rank;
    if (known < 0 || (inquiry->records[known].background && !inquiry->records[waiter].background))
        inquiry->needed_by[rank] = waiter;
}

static void follow_waits(inquiry_t *inquiry, int first)
{
    /* A later call of a kind depends on all that an earlier one does. This keeps it linear. */
    uint64_t followed[WAIT_KINDS] = {0};
    memset(inquiry->needed_by, -1, (size_t)inquiry->size * sizeof(int));
    inquiry->count = 0;
    reach(inquiry, first, first);
    for (int i = 0; i < inquiry->count; i++) {
        int waiter = inquiry->reached[i];
        const record_t *record = &inquiry->records[waiter];
        if (!waits(record))
            continue;
        if (record->wait == WAIT_MESSAGE) {
            reach(inquiry, record->waiting.root, waiter);
        } else if (record->number >= followed[record->wait]) {
            followed[record->wait] = record->number + 1;
            for (int rank = 0; rank < inquiry->size; rank++)
                if (holds_up(&inquiry->records[rank], record))
                    reach(inquiry, rank, waiter);
        }
    }
}

static const record_t *needed(const inquiry_t *inquiry, int rank)
{
    return inquiry->needed_by[rank] >= 0 ? &inquiry->records[rank] : NULL;
}

bool is_unresponsive(const void *context, int rank)
{
    const record_t *record = &((const inquiry_t *)context)->records[rank];
    return record->presence > PRESENCE_ANSWERED && record->idle >= SHORTEST_SILENCE;
}

static bool is_gone(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    return needed(inquiry, rank) && is_unresponsive(inquiry, rank) &&
           inquiry->records[rank].idle >= inquiry->timeout;
}

static bool is_idle(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    const record_t *record = needed(inquiry, rank);
    return record && answered(record) && !waits(record) && record->idle >= inquiry->timeout;
}

bool is_absent(const void *context, int rank)
{
    return is_idle(context, rank) && !((const inquiry_t *)context)->records[rank].elsewhere;
}

static bool is_advancing(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    const record_t *record = needed(inquiry, rank);
    return record && answered(record) && record->idle < inquiry->timeout;
}

static bool is_unheard(const void *context, int rank)
{
    return !answered(&((const inquiry_t *)context)->records[rank]);
}

bool is_hidden(const void *context, int rank)
{
    return ((const inquiry_t *)context)->records[rank].presence == PRESENCE_HIDDEN;
}

bool is_starved(const void *context, int rank)
{
    const record_t *record = &((const inquiry_t *)context)->records[rank];
    return answered(record) && record->starved;
}

static bool is_cut_off(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    const record_t *record = &inquiry->records[rank];
    return waits(record) && record->unreachable >= 0 &&
           answered(&inquiry->records[record->unreachable]);
}

/* For a rank that waits in a send or receive: its peer waits in the other half. */
static bool is_paired(const inquiry_t *inquiry, int rank)
{
    const record_t *record = &inquiry->records[rank];
    const record_t *peer = &inquiry->records[record->waiting.root];
    return peer->wait == WAIT_MESSAGE && peer->waiting.root == rank && peer->tag == record->tag &&
           peer->waiting.kind != record->waiting.kind;
}

/* It has requests pending, but is free to make the call that a blocked rank waits for. */
static bool is_distracted(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    const record_t *record = needed(inquiry, rank);
    if (!record || !waits(record) || !record->background)
        return false;
    const record_t *waiter = &inquiry->records[inquiry->needed_by[rank]];
    if (waiter->background)
        return false;
    if (waiter->wait == WAIT_MESSAGE)
        return !is_paired(inquiry, inquiry->needed_by[rank]);
    return record->wait == WAIT_MESSAGE && !has_arrived(record, waiter);
}

static bool is_unmatched(const void *context, int rank)
{
    const inquiry_t *inquiry = context;
    const record_t *record = needed(inquiry, rank);
    if (!record || !waits(record) || record->wait != WAIT_MESSAGE)
        return false;
    const record_t *peer = &inquiry->records[record->waiting.root];
    /* This rank's part in the collective goes on meanwhile, so the fault lies there. */
    if (peer->wait == WAIT_COLLECTIVE &&
        (has_arrived(record, peer) || record->started > record->completed))
        return false;
    return !is_paired(inquiry, rank);
}

/* The suspect that has been idle for longest, or -1. */
static int find(const inquiry_t *inquiry, suspect_t *suspect)
{
    int found = -1;
    for (int rank = 0; rank < inquiry->size; rank++)
        if (suspect(inquiry, rank) &&
            (found < 0 || inquiry->records[rank].idle > inquiry->records[found].idle + 0.1))
            found = rank;
    return found;
}

/* All ranks answer, and none that the call depends on advances. */
static void judge_standstill(const inquiry_t *inquiry, const record_t *waiter)
{
    int cut_off = find(inquiry, is_cut_off), elsewhere = find(inquiry, is_idle);
    int distracted = find(inquiry, is_distracted), unmatched = find(inquiry, is_unmatched);
    int starved = find(inquiry, is_starved);
    if (elsewhere >= 0 && waiter->idle < waiter->timeout + ELSEWHERE_GRACE)
        return;
    if (cut_off >= 0)
        blame_cut(inquiry, cut_off);
    else if (elsewhere >= 0)
        blame_idle(inquiry, elsewhere);
    else if (distracted >= 0)
        blame_idle(inquiry, distracted);
    else if (unmatched >= 0)
        blame_deadlock(inquiry, unmatched);
    else if (starved >= 0)
        blame_starved(inquiry, starved);
    else
        blame_transport(inquiry);
}

/* The strongest evidence comes first. Writes nothing if the call may go on waiting. */
static void judge_expired(const inquiry_t *inquiry, int waiter)
{
    const record_t *record = &inquiry->records[waiter];
    int gone = find(inquiry, is_gone), absent = find(inquiry, is_absent);
    int unresponsive = find(inquiry, is_unresponsive);
    if (gone >= 0)
        blame_unresponsive(inquiry, gone);
    else if (record->wait == WAIT_MESSAGE && is_cut_off(inquiry, waiter))
        blame_cut(inquiry, waiter);
    else if (absent >= 0)
        blame_idle(inquiry, absent);
    else if (find(inquiry, is_advancing) >= 0)
        return;
    else if (unresponsive >= 0) /* Even if the call does not need it, addresses pass through it. */
        blame_unresponsive(inquiry, unresponsive);
    else if (find(inquiry, is_unheard) < 0)
        judge_standstill(inquiry, record);
}

static bool waits_alike(const record_t *a, const record_t *b)
{
    return a && a->wait != WAIT_MESSAGE && a->wait == b->wait && a->number == b->number &&
           a->timeout <= b->timeout && a->lost_link == b->lost_link;
}

void judge_stalls(const roll_t *roll, int *scratch, verdict_t *verdict)
{
    inquiry_t inquiry = {roll->records,
                         roll->members,
                         roll->size,
                         .needed_by = scratch,
                         .reached = scratch + roll->size,
                         .verdict = verdict};
    const record_t *previous = NULL;
    *verdict = (verdict_t){0};
    for (int rank = 0; rank < roll->size && !verdict->text[0]; rank++) {
        const record_t *record = &roll->records[rank];
        bool expired = waits(record) && record->idle >= record->timeout;
        if (!answered(record) || !(expired || record->lost_link) || waits_alike(previous, record))
            continue;
        previous = record;
        inquiry.timeout = record->timeout;
        follow_waits(&inquiry, rank);
        /* A rank beyond an unresponsive one has given its own verdict, and left. */
        int cause = record->lost_link ? find(&inquiry, is_unresponsive) : -1;
        int starved = record->lost_link ? find(&inquiry, is_starved) : -1;
        if (cause >= 0)
            blame_unresponsive(&inquiry, cause);
        else if (starved >= 0)
            blame_starved(&inquiry, starved);
        else if (expired)
            judge_expired(&inquiry, rank);
    }
    if (verdict->text[0]) {
        verdict->status = verdict->status ? verdict->status : COLL_ERR_TIMEOUT;
        blame_add_scene(&inquiry);
    }
}
