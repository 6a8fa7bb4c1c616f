#include "libcoll/base/descriptors.h"
#include "libcoll/control/state.h"

#include <math.h>

/* A longer gap between reports means that the waiting thread did not run. */
static const double LONGEST_GAP = 1.5;

/* Roll calls come at most this often: after a lost transport, and for a while after a deadline. */
static const double SHORTEST_INTERVAL = 0.15, HURRY = 5;

static const double LOSS_GRACE = 3;

/* Peers are called this long before the deadline, and count as unreachable after the second. */
static const double PROBE_LEAD = 5, PROBE_PATIENCE = 0.7;

/* A thread's wait goes on, whatever else moves on its communicator. */
static uint64_t mark_of(const group_t *group)
{
    return group->waiter.stall.wait.background ? group_moves(group) : group->resumed;
}

static bool is_waiting(const group_t *group, double now)
{
    const waiter_t *waiter = &group->waiter;
    return waiter->stall.wait.kind != WAIT_NONE && now - waiter->reported_at < LONGEST_GAP &&
           waiter->mark == mark_of(group);
}

static bool is_blocked(const group_t *group, double now)
{
    return is_waiting(group, now) && !group->waiter.stall.wait.background;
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
    double next = fmax(since, waiter->asked_at) + fmin(1, timeout / 4);
    if (waiter->asked_at < since + timeout + HURRY)
        next = fmin(next, since + timeout);
    return fmax(next, waiter->asked_at + SHORTEST_INTERVAL);
}

static void report(control_t *control, group_t *group, const stall_t *stall)
{
    waiter_t *waiter = &group->waiter;
    double now = clock_seconds();
    if (stall->wait.background && is_blocked(group, now))
        return;
    if (stall->since != waiter->stall.since) {
        waiter->suspended = 0;
        waiter->probed = false;
    }
    waiter->suspended += fmax(now - fmax(stall->since, waiter->reported_at) - LONGEST_GAP, 0);
    waiter->stall = *stall;
    waiter->stall.wait.group = group->id;
    waiter->reported_at = now;
    waiter->mark = mark_of(group);
    if (!stall->wait.background && now >= next_request(waiter) && !group->status)
        neighbours_wake(&control->neighbours);
}

void waiter_in_setup(control_t *control, uint64_t step, double since)
{
    stall_t stall = {
        {.number = step, .kind = WAIT_SETUP}, since, control->settings.timeout, -1, -1};
    report(control, &control->world, &stall);
}

void control_stalled(control_t *control, group_t *group, const stall_t *stall)
{
    if (pthread_mutex_trylock(&control_lock))
        return;
    report(control, group, stall);
    pthread_mutex_unlock(&control_lock);
}

void control_transport_failed(control_t *control, int peer, const char *detail)
{
    pthread_mutex_lock(&control_lock);
    if (control->loss.at == 0 && !control->world.status) {
        finding_t finding = finding_of(COLL_ERR_TRANSPORT, CAUSE_UCX, peer, control->tree.rank);
        control->loss = (loss_t){clock_seconds(), verdict_of(control, finding, detail)};
        neighbours_wake(&control->neighbours);
    }
    pthread_mutex_unlock(&control_lock);
}

/* The tree does not use every link that data does, so a cut one shows only when it is tried. */
static void probe_peers(control_t *control, group_t *group, double now)
{
    probe_t *probe = &control->probe;
    if (!group || probe->group != group->id || probe->since != group->waiter.stall.since) {
        dial_stop(&probe->dial);
        *probe = (probe_t){.peer = -1};
    }
    if (!group)
        return;
    const stall_t *stall = &group->waiter.stall;
    probe->group = group->id;
    probe->since = stall->since;
    for (; probe->step < 2; probe->step++) {
        int peer = probe->step == 0 ? stall->recv_peer : stall->send_peer;
        if (probe->peer < 0 && peer >= 0 && peer != control->tree.rank) {
            loop_call(control, &probe->dial, &control->contacts[peer]);
            probe->peer = peer;
            probe->called_at = now;
        }
        channel_t channel = {0};
        if (probe->peer >= 0 && (!dial_advance(&probe->dial, &channel) ||
                                 !(channel.open || is_shortage(probe->dial.error))))
            return;
        channel_close(&channel);
        probe->peer = -1;
    }
    group->waiter.probed = true;
}

void waiter_advance(control_t *control, watch_t *watch)
{
    double now = clock_seconds(), earliest = now;
    group_t *overdue = NULL;
    for (group_t *group = LIST_FIRST(&control->groups); group; group = LIST_NEXT(group, entry)) {
        waiter_t *waiter = &group->waiter;
        if (group->status || !is_waiting(group, now))
            continue;
        double timeout = waiter->stall.timeout;
        double due = stalled_since(waiter) + fmax(timeout - PROBE_LEAD, timeout / 4);
        if (!waiter->probed && due <= earliest) {
            overdue = group;
            earliest = due;
        }
        if (!waiter->stall.wait.background && now >= next_request(waiter)) {
            waiter->asked_at = now;
            roll_call_request(&control->roll, group->id);
        }
    }
    probe_peers(control, overdue, now);

    if (control->loss.at == 0)
        return;
    if (now >= control->loss.at + LOSS_GRACE)
        verdict_give(control, &control->loss.verdict, NULL);
    watch_until(watch, now + SHORTEST_INTERVAL);
    if (now >= control->world.waiter.asked_at + SHORTEST_INTERVAL) {
        control->world.waiter.asked_at = now;
        roll_call_request(&control->roll, 0);
    }
}

/* The longest wait of a thread on any other communicator of this process. */
static waiting_t wait_elsewhere(const group_t *here, double now)
{
    const stall_t *longest = NULL;
    for (const control_t *control = all_controls; control; control = control->next)
        for (group_t *group = LIST_FIRST(&control->groups); group; group = LIST_NEXT(group, entry))
            if (group != here && !control->stopping && is_blocked(group, now) &&
                (!longest || group->waiter.stall.since < longest->since))
                longest = &group->waiter.stall;
    return longest ? longest->wait : (waiting_t){0};
}

/* Moves are only seen at roll calls. Those found now count as recent once, and then as old. */
static double sample_idleness(waiter_t *waiter, uint64_t moves, double now)
{
    bool moved = moves != waiter->sampled;
    if (moved)
        waiter->moved_at = waiter->sampled_at;
    waiter->sampled = moves;
    waiter->sampled_at = now;
    return moved ? 0 : now - waiter->moved_at;
}

/* The other communicator may be of another world. */
static uint64_t count_started(uint64_t id)
{
    for (const control_t *control = all_controls; id && control; control = control->next) {
        const group_t *group = control_find(control, id);
        if (group)
            return group->log.started;
    }
    return UINT64_MAX;
}

record_t waiter_record(control_t *control, const question_t *question)
{
    group_t *group = control_find(control, question->group);
    record_t record = {.presence = PRESENCE_ANSWERED,
                       .rank = -1,
                       .awaited = -1,
                       .unreachable = -1,
                       .lost_transport = control->loss.at > 0,
                       .starved = !descriptors_left(CONNECTION_DESCRIPTORS)};
    if (!group)
        return record;
    waiter_t *waiter = &group->waiter;
    const stall_t *stall = &waiter->stall;
    const probe_t *probe = &control->probe;
    double now = waiter->asked_at = clock_seconds();
    record.rank = group->rank;
    record.split = group->split;
    record.setups = control->gather.entered ? control->gather.entered : 1;
    record.completed = group->log.completed;
    record.started = group->log.started;
    record.other_started = count_started(question->other);
    record.idle = sample_idleness(waiter, group_moves(group) + control->gather.entered, now);
    record.wary = control->verdicts.timed_out;
    record.leaving = control->leaving;
    record.elsewhere = wait_elsewhere(group, now);
    record.has_quote = call_log_read(&group->log, question->quote, &record.quoted, &(uint64_t){0});
    if (!is_waiting(group, now))
        return record;
    record.wait = stall->wait;
    record.idle = now - stalled_since(waiter);
    record.timeout = stall->timeout;
    record.awaited = stall->recv_peer >= 0 ? stall->recv_peer : stall->send_peer;
    if (probe->group == group->id && probe->since == stall->since &&
        now - probe->called_at >= PROBE_PATIENCE)
        record.unreachable = probe->peer;
    return record;
}
