/* This rank's own stall: when it asks for a roll call, and what it answers to one. */
#include "libcoll/base/descriptors.h"
#include "libcoll/control/state.h"

#include <math.h>

/* A longer gap between reports means that the waiting thread did not run. */
static const double LONGEST_GAP = 1.5;

/* Roll calls come at most this often, and after a lost link exactly so. */
static const double SHORTEST_INTERVAL = 0.15;

/* How long a lost link waits for the death or verdict that would explain it. */
static const double LOST_LINK_GRACE = 3;

/* Peers are called this long before the deadline, and count as unreachable after the second. */
static const double PROBE_LEAD = 5, PROBE_PATIENCE = 0.7;

static uint64_t count_moves(const control_t *control)
{
    const call_log_t *log = control->calls;
    return log->started + log->completed + log->collective_moves + log->message_moves +
           control->gather.entered;
}

static bool is_waiting(const control_t *control, double now)
{
    const waiter_t *waiter = &control->waiter;
    return waiter->wait != WAIT_NONE && now - waiter->reported_at < LONGEST_GAP &&
           waiter->moves == count_moves(control);
}

/* A job that was suspended as a whole has lost no time. */
static double stalled_since(const waiter_t *waiter)
{
    return waiter->stall.since + waiter->suspended;
}

/* Every roll call resets this on every rank, so more waiters do not mean more roll calls. */
static double next_request(const waiter_t *waiter)
{
    double since = stalled_since(waiter), timeout = waiter->stall.timeout;
    double regular = fmax(since, waiter->asked_at) + fmin(1, timeout / 4);
    return fmax(fmin(regular, since + timeout), waiter->asked_at + SHORTEST_INTERVAL);
}

void waiter_report(control_t *control, wait_t wait, const stall_t *stall)
{
    waiter_t *waiter = &control->waiter;
    double now = clock_seconds();
    if (stall->since != waiter->stall.since)
        waiter->suspended = 0;
    waiter->suspended += fmax(now - fmax(stall->since, waiter->reported_at) - LONGEST_GAP, 0);
    waiter->stall = *stall;
    waiter->wait = wait;
    waiter->reported_at = now;
    waiter->moves = count_moves(control);
    if (now >= next_request(waiter) && !control->status)
        loop_wake(control);
}

void waiter_in_setup(control_t *control, uint64_t step, double since)
{
    stall_t stall = {since, control->settings.timeout, step, .send_peer = -1, .recv_peer = -1};
    waiter_report(control, WAIT_SETUP, &stall);
}

void control_stalled(control_t *control, const stall_t *stall)
{
    if (pthread_mutex_trylock(&control_lock))
        return;
    bool message = stall->signature.kind == CALL_SEND || stall->signature.kind == CALL_RECV;
    waiter_report(control,
                  stall->number ? WAIT_COLLECTIVE
                  : message     ? WAIT_MESSAGE
                                : WAIT_GOODBYE,
                  stall);
    pthread_mutex_unlock(&control_lock);
}

void control_link_failed(control_t *control, int peer, const char *detail)
{
    waiter_t *waiter = &control->waiter;
    pthread_mutex_lock(&control_lock);
    if (waiter->lost_at == 0 && !control->status) {
        waiter->lost_at = clock_seconds();
        waiter->lost.status = COLL_ERR_TRANSPORT;
        if (peer >= 0)
            verdict_add_rank(&waiter->lost, control->members, peer);
        verdict_add(&waiter->lost, "%s cannot be reached from ", peer >= 0 ? "" : "a rank");
        verdict_add_rank(&waiter->lost, control->members, control->tree.rank);
        verdict_add(&waiter->lost,
                    " (%s), though no rank has died: the link between them is cut. Check that "
                    "network, or choose another with COLL_NET or UCX_NET_DEVICES.",
                    detail);
        loop_wake(control);
    }
    pthread_mutex_unlock(&control_lock);
}

/* The tree does not use every link that data does, so a cut one shows only when it is tried. */
static void probe_peers(control_t *control, double now)
{
    const stall_t *stall = &control->waiter.stall;
    probe_t *probe = &control->probe;
    while (probe->step < 2) {
        int peer = probe->step == 0 ? stall->recv_peer : stall->send_peer;
        if (probe->peer < 0 && peer >= 0 && peer != control->tree.rank) {
            contact_t contact;
            if (!directory_find_contact(control, peer, &contact))
                return;
            loop_call(control, &probe->dial, &contact);
            probe->peer = peer;
            probe->called_at = now;
        }
        channel_t channel = {0};
        if (probe->peer >= 0 && (!dial_advance(&probe->dial, &channel) ||
                                 !(channel.open || is_shortage(probe->dial.error))))
            return;
        channel_close(&channel);
        probe->peer = -1;
        probe->step++;
    }
}

void waiter_advance(control_t *control, watch_t *watch)
{
    waiter_t *waiter = &control->waiter;
    probe_t *probe = &control->probe;
    double now = clock_seconds(), timeout = waiter->stall.timeout;
    bool waiting = is_waiting(control, now);
    if (!waiting || probe->since != waiter->stall.since) {
        dial_stop(&probe->dial);
        *probe = (probe_t){.since = waiter->stall.since, .peer = -1};
    }
    if (waiting && now - stalled_since(waiter) >= fmax(timeout - PROBE_LEAD, timeout / 4))
        probe_peers(control, now);

    if (waiter->lost_at > 0 && now >= waiter->lost_at + LOST_LINK_GRACE) {
        verdict_give(control, &waiter->lost, NULL);
        return;
    }
    if (waiter->lost_at > 0)
        watch_until(watch, now + SHORTEST_INTERVAL);
    if ((waiting && now >= next_request(waiter)) ||
        (waiter->lost_at > 0 && now >= waiter->asked_at + SHORTEST_INTERVAL)) {
        waiter->asked_at = now;
        roll_call_request(control);
    }
}

static bool waits_elsewhere(const control_t *control, double now)
{
    for (const control_t *other = all_controls; other; other = other->next)
        if (other != control && !other->stopping && is_waiting(other, now))
            return true;
    return false;
}

/* Moves are only seen at roll calls. Those found now count as recent once, and then as old. */
static double sample_idleness(control_t *control, double now)
{
    waiter_t *waiter = &control->waiter;
    uint64_t moves = count_moves(control);
    bool moved = moves != waiter->sampled;
    if (moved)
        waiter->moved_at = waiter->sampled_at;
    waiter->sampled = moves;
    waiter->sampled_at = now;
    return moved ? 0 : now - waiter->moved_at;
}

record_t waiter_record(control_t *control, uint64_t quote)
{
    waiter_t *waiter = &control->waiter;
    const stall_t *stall = &waiter->stall;
    double now = waiter->asked_at = clock_seconds();
    record_t record = {.presence = PRESENCE_ANSWERED,
                       .setups = control->gather.entered ? control->gather.entered : 1,
                       .completed = control->calls->completed,
                       .started = control->calls->started,
                       .idle = sample_idleness(control, now),
                       .awaited = -1,
                       .unreachable = -1,
                       .leaving = control->leaving,
                       .lost_link = waiter->lost_at > 0,
                       .elsewhere = waits_elsewhere(control, now),
                       .starved = !descriptors_left(CONNECTION_DESCRIPTORS)};
    record.has_quote = call_log_read(control->calls, quote, &record.quoted, &(uint64_t){0});
    if (!is_waiting(control, now))
        return record;
    record.wait = waiter->wait;
    record.number = stall->number;
    record.waiting = stall->signature;
    record.tag = stall->tag;
    record.background = stall->background;
    record.idle = now - stalled_since(waiter);
    record.timeout = stall->timeout;
    record.awaited = stall->recv_peer >= 0 ? stall->recv_peer : stall->send_peer;
    if (control->probe.since == stall->since && now - control->probe.called_at >= PROBE_PATIENCE)
        record.unreachable = control->probe.peer;
    return record;
}
