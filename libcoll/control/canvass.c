#include "libcoll/control/canvass.h"

#include "libcoll/control/state.h"

#include <errno.h>
#include <math.h>

/* A rank that has not answered for this long is stopped, or beyond a cut. */
static const double SILENCE = 1;

/* The ends of a cut link would both propose, and split the ranks that reach both. */
static const double LOWER_END_FIRST = 0.3;

/* The next lower rank usually answers at once, and then no other need be called. */
static const double HEAD_START = 0.02;

static const double NAP = 0.002, LONGEST_INTERVAL = 0.2;

/* Ranks and hosts that do not answer must leave calls for those that would. */
enum { CALLS_TO_THE_SILENT = CANVASS_CALLS / 4, UNANSWERED_CALLS_PER_HOST = 2 };

static bool is_named(const canvass_t *canvass, cause_t cause, int rank)
{
    const finding_t *findings[] = {&canvass->ballot->verdict.finding,
                                   &canvass->control->world.verdict.finding};
    for (int i = 0; i < 2; i++)
        if (findings[i]->cause == (int32_t)cause &&
            finding_blames(findings[i], canvass->ranks[rank]))
            return true;
    return false;
}

static bool same_host(const canvass_t *canvass, int one, int other)
{
    const member_t *members = canvass->control->members;
    return strncmp(members[one].host, members[other].host, HOST_BYTES) == 0;
}

static void hang_up(canvass_t *canvass, ballot_call_t *call)
{
    if (call->active)
        canvass->turns[call->rank].being_called = false;
    dial_stop(&call->dial);
    channel_close(&call->channel);
    call->active = false;
}

void canvass_reset(canvass_t *canvass)
{
    for (int i = 0; i < CANVASS_CALLS; i++)
        hang_up(canvass, &canvass->calls[i]);
    canvass->round = canvass->ballot->round;
    /* A stopped rank's kernel has taken the verdict that keeps it out. */
    for (int rank = 0; rank < canvass->size; rank++) {
        bool gone = is_named(canvass, CAUSE_DIED, rank) || is_named(canvass, CAUSE_STOPPED, rank);
        canvass->seen[rank] = gone ? SEEN_GONE : rank == canvass->rank ? SEEN_READY : SEEN_NOTHING;
        canvass->turns[rank] = (turn_t){0};
    }
}

/*
 * A closed port proves a death, except where a firewall may be rejecting the call, or where this
 * rank has slept through what the others did, up to their exit.
 */
static bool refusals_count(const canvass_t *canvass)
{
    return !finding_is_cut(&canvass->ballot->verdict.finding) &&
           loop_paused_at(canvass->control) < canvass->failed_at - SILENCE;
}

static void conclude(canvass_t *canvass, ballot_call_t *call, seen_t seen)
{
    double now = clock_seconds(), interval = fmin((now - canvass->began_at) / 8, LONGEST_INTERVAL);
    canvass->seen[call->rank] = (uint8_t)seen;
    canvass->turns[call->rank] = (turn_t){.due = now + (seen == SEEN_SILENT ? SILENCE : interval)};
    hang_up(canvass, call);
}

static void hear(canvass_t *canvass, ballot_call_t *call, const ballot_t *theirs)
{
    ballot_t *mine = canvass->ballot;
    shrink_merge(canvass->control, mine, theirs);
    if (theirs->proposal == mine->proposal)
        canvass->offered = theirs->contact;
    conclude(canvass, call,
             theirs->stance == STANCE_OUT                                     ? SEEN_GONE
             : theirs->stance == STANCE_READY && theirs->round == mine->round ? SEEN_READY
                                                                              : SEEN_PENDING);
}

/* Not even the kernel has answered, so the ranks there whose calls have queued are silent too. */
static void give_up_host(canvass_t *canvass, int rank, double now)
{
    for (int other = 0; other < canvass->size; other++) {
        turn_t *turn = &canvass->turns[other];
        if (canvass->seen[other] < SEEN_READY && !turn->being_called &&
            turn->due < now - SILENCE / 2 &&
            same_host(canvass, canvass->ranks[rank], canvass->ranks[other])) {
            canvass->seen[other] = SEEN_SILENT;
            *turn = (turn_t){.due = now + SILENCE};
        }
    }
}

static void advance_call(canvass_t *canvass, ballot_call_t *call)
{
    int size = canvass->control->tree.size, error = 0;
    if (dial_advance(&call->dial, &call->channel)) {
        error = call->dial.error;
        call->channel.limit = ballot_bytes(size);
        canvass->ballot->dismisses = call->dismisses;
        channel_send(&call->channel, MESSAGE_BALLOT, canvass->ballot, ballot_bytes(size));
        canvass->ballot->dismisses = DISMISS_NOT;
    }
    call->connected = call->connected || call->channel.open || dial_connected(&call->dial);
    frame_t frame;
    if (channel_receive(&call->channel, &frame) && frame.type == MESSAGE_BALLOT &&
        message_valid(&frame, size, 0)) {
        hear(canvass, call, frame.body);
        return;
    }
    error = error ? error : call->channel.error;
    double since = fmax(canvass->turns[call->rank].since, loop_paused_at(canvass->control));
    bool refused = error == ECONNREFUSED || error == EKEYREJECTED || error == EPROTO;
    double patience = (refused ? 0 : SILENCE) + (call->rank < canvass->rank ? LOWER_END_FIRST : 0);
    if (is_shortage(error))
        canvass->shortage = error;
    if (refused && refusals_count(canvass)) {
        conclude(canvass, call, SEEN_GONE);
    } else if (clock_seconds() >= since + patience) {
        if (!call->connected && !error)
            give_up_host(canvass, call->rank, clock_seconds());
        conclude(canvass, call, SEEN_SILENT);
    } else if (error) { /* A crowded listener evicts its callers, and a route may come back. */
        hang_up(canvass, call);
    }
}

static bool must_queue(const canvass_t *canvass, int rank)
{
    int to_silent = 0, to_host = 0;
    for (const ballot_call_t *call = canvass->calls; call < canvass->calls + CANVASS_CALLS;
         call++) {
        to_silent += call->active && canvass->seen[call->rank] == SEEN_SILENT;
        to_host += call->active && !call->connected &&
                   same_host(canvass, canvass->ranks[call->rank], canvass->ranks[rank]);
    }
    return to_host >= UNANSWERED_CALLS_PER_HOST ||
           (canvass->seen[rank] == SEEN_SILENT && to_silent >= CALLS_TO_THE_SILENT);
}

/* Does nothing unless that rank's turn has come. False if no more calls can be made for now. */
static bool call_if_due(canvass_t *canvass, int rank, double now)
{
    turn_t *turn = &canvass->turns[rank];
    if (turn->being_called || now < turn->due || canvass->seen[rank] == SEEN_GONE)
        return true;
    ballot_call_t *call = canvass->calls;
    while (call < canvass->calls + CANVASS_CALLS && call->active)
        call++;
    if (call == canvass->calls + CANVASS_CALLS)
        return false;
    if (must_queue(canvass, rank))
        return true;
    /* A rank that is at fault for its absence has had its time. */
    bool late = now > canvass->deadline ||
                (is_named(canvass, CAUSE_ABSENT, rank) && now > canvass->began_at + SILENCE / 2);
    call->dismisses = canvass->outnumbered ? DISMISS_READY_TOO
                      : late               ? DISMISS_UNLESS_READY
                                           : DISMISS_NOT;
    call->active = turn->being_called = true;
    call->connected = false;
    call->rank = rank;
    turn->since = turn->since > 0 ? turn->since : now;
    turn->due = now + NAP;
    loop_call(canvass->control, &call->dial, &canvass->control->contacts[canvass->ranks[rank]]);
    advance_call(canvass, call);
    return true;
}

/* The control thread may change the ballot meanwhile, which wakes no sleeper. */
static void serve_calls(canvass_t *canvass)
{
    watch_t watch = {.until = clock_seconds() + NAP};
    for (int i = 0; i < CANVASS_CALLS; i++) {
        dial_watch(&canvass->calls[i].dial, &watch);
        channel_watch(&canvass->calls[i].channel, &watch);
    }
    pthread_mutex_unlock(&control_lock);
    watch_sleep(&watch);
    pthread_mutex_lock(&control_lock);
    for (int i = 0; i < CANVASS_CALLS; i++)
        if (canvass->calls[i].active)
            advance_call(canvass, &canvass->calls[i]);
}

/* This rank cannot test a cut between two other hosts, which would fail the new world too. */
static void leave_out_one_end(canvass_t *canvass)
{
    const finding_t *finding = &canvass->ballot->verdict.finding;
    int self = canvass->ranks[canvass->rank], ends[] = {finding->culprit, finding->witness},
        ready = 0;
    if (!finding_is_cut(finding) || ends[0] < 0 || ends[1] < 0 ||
        same_host(canvass, ends[0], ends[1]) || same_host(canvass, ends[0], self) ||
        same_host(canvass, ends[1], self))
        return;
    for (int rank = 0; rank < canvass->size; rank++)
        ready += canvass->seen[rank] == SEEN_READY &&
                 (canvass->ranks[rank] == ends[0] || canvass->ranks[rank] == ends[1]);
    for (int rank = 0; ready == 2 && rank < canvass->size; rank++)
        if (canvass->seen[rank] == SEEN_READY &&
            same_host(canvass, canvass->ranks[rank], ends[ends[1] > ends[0]]))
            canvass->seen[rank] = SEEN_SILENT;
}

/* Those that are not told now learn of it from the rank that they follow. */
static void announce(canvass_t *canvass)
{
    ballot_t *ballot = canvass->ballot;
    for (bool told = false; !told && !canvass->shortage &&
                            (canvass->outnumbered || ballot->round == ballot->proposal_round);) {
        told = true;
        double now = clock_seconds();
        for (int rank = 0; rank < canvass->size; rank++) {
            if (rank == canvass->rank || canvass->seen[rank] != SEEN_READY ||
                (canvass->outnumbered &&
                 !same_host(canvass, canvass->ranks[rank], canvass->ranks[canvass->rank])))
                continue;
            told = false;
            if (!call_if_due(canvass, rank, now))
                break;
        }
        if (!told)
            serve_calls(canvass);
    }
}

/* The ranks of this host reach no more, and would each take a second to find that out. */
static void give_up_with_host(canvass_t *canvass)
{
    canvass->ballot->stance = STANCE_OUT;
    /* Otherwise this rank may have slept, and taken for silent those that its host knows dead. */
    if (!finding_is_cut(&canvass->ballot->verdict.finding))
        return;
    canvass->outnumbered = true;
    for (int rank = 0; rank < canvass->size; rank++)
        canvass->turns[rank].due = 0;
    announce(canvass);
}

static void propose(canvass_t *canvass)
{
    ballot_t *ballot = canvass->ballot;
    leave_out_one_end(canvass);
    if (!ballot_has_quorum(canvass->seen, canvass->size)) {
        give_up_with_host(canvass);
        return;
    }
    memset(ballot->members, 0, ballot_bytes(canvass->control->tree.size) - sizeof *ballot);
    for (int rank = 0; rank < canvass->size; rank++) {
        int in_world = canvass->ranks[rank];
        ballot->members[in_world / 8] |= (canvass->seen[rank] == SEEN_READY) << in_world % 8;
        canvass->turns[rank].due = 0;
    }
    ballot->stance = STANCE_JOINING;
    ballot->proposal = (uint64_t)(ballot->round + 1) << 32 | (uint64_t)canvass->rank;
    ballot->proposal_round = ballot->round;
    ballot->contact = (contact_t){0};
    announce(canvass);
}

/* A rank follows the nearest ready one below it. Without one, it asks all, from there downwards. */
static void step(canvass_t *canvass)
{
    double now = clock_seconds();
    for (int rank = canvass->rank - 1; rank >= 0; rank--) {
        if (canvass->seen[rank] == SEEN_READY) {
            call_if_due(canvass, rank, now);
            return;
        }
    }
    bool known = true, room = true;
    for (int i = 1; i < canvass->size; i++) {
        int rank = (canvass->rank - i + canvass->size) % canvass->size;
        if (canvass->seen[rank] != SEEN_READY)
            room = room && call_if_due(canvass, rank, now);
        known &= canvass->seen[rank] > SEEN_PENDING &&
                 !(canvass->seen[rank] == SEEN_READY && rank < canvass->rank);
        if (!known && rank < canvass->rank && now < canvass->began_at + HEAD_START)
            return;
    }
    if (known && canvass->ballot->stance == STANCE_READY &&
        canvass->ballot->round == canvass->round)
        propose(canvass);
}

void canvass_agree(canvass_t *canvass)
{
    ballot_t *ballot = canvass->ballot;
    if (is_named(canvass, CAUSE_STOPPED, canvass->rank))
        ballot->stance = STANCE_OUT;
    canvass_reset(canvass);
    while (ballot->stance == STANCE_READY) {
        if (ballot->round != canvass->round)
            canvass_reset(canvass);
        if (canvass->shortage)
            ballot->stance = STANCE_OUT;
        else
            step(canvass);
        if (ballot->stance == STANCE_READY)
            serve_calls(canvass);
    }
    for (int i = 0; i < CANVASS_CALLS; i++)
        hang_up(canvass, &canvass->calls[i]);
}

coll_status_t canvass_fetch(canvass_t *canvass, int rank, contact_t *contact, double until)
{
    turn_t *turn = &canvass->turns[rank];
    if (!turn->being_called) {
        canvass->offered.count = 0;
        canvass->seen[rank] = SEEN_NOTHING;
        turn->due = 0;
        call_if_due(canvass, rank, clock_seconds());
    }
    while (turn->being_called && clock_seconds() < until)
        serve_calls(canvass);
    if (contact_decode(contact, &canvass->offered, sizeof *contact))
        return COLL_OK;
    if (canvass->seen[rank] >= SEEN_SILENT || canvass->shortage)
        return COLL_ERR_PEER;
    if (!turn->being_called)
        serve_calls(canvass);
    return COLL_ERR_TIMEOUT;
}
