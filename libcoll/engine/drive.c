#include "libcoll/engine/drive.h"

#include "libcoll/engine/fabric.h"
#include "libcoll/engine/queue.h"
#include "libcoll/stage/stage.h"

#include <poll.h>
#include <sched.h>

/* A yield that takes longer has run another thread. Each turns spinning off for a few more. */
#define SWITCH_SECONDS 2e-6
enum { YIELDS_PER_SWITCH = 4, CROWDED_YIELDS = 64 };

/*
 * A thread that only computes keeps a yielded core for its whole time slice, while a sleeper takes
 * it back on waking. Where more than one switch in LOST_SLICE ends so, sleeping replaces yielding,
 * for twice as long each time.
 */
#define SLICE_SECONDS 0.5e-3
enum { LOST_SLICE = 8, FORGIVEN = 3, MOST_LOST = FORGIVEN + 8 };

#define SPIN_SECONDS 20e-6
#define CROWDED_SPIN_SECONDS 5e-6
#define STALL_SECONDS 1e-3

/* Verdicts and addresses wake no sleeper, nor does the transport that it is not sleeping on. */
enum { NAP_NANOSECONDS = 1000000, DIVIDED_NAP_NANOSECONDS = 100000 };

/*
 * What holds this rank up: a request that a thread is blocked on, since the others may be meant to
 * end later, or else the oldest. Collectives come first, and only the running one stands for them.
 */
static const coll_request_t *stalled_request(const coll_comm_t *comm)
{
    for (const coll_request_t *request = comm->collectives; request; request = request->next)
        if (request->awaited || !comm->messages)
            return comm->collectives;
    for (const coll_request_t *first = comm->messages; first; first = first->next)
        for (const coll_request_t *request = first; request; request = request->follower)
            if (request->awaited)
                return first;
    return comm->collectives ? comm->collectives : comm->messages;
}

static void report_stall(coll_comm_t *comm)
{
    const coll_request_t *request = stalled_request(comm);
    stall_t stall = {comm->idle_since,
                     comm->settings.timeout,
                     .signature.kind = CALL_FINALIZE,
                     .send_peer = NOBODY,
                     .recv_peer = NOBODY,
                     .background = comm->waiters == 0 && !comm->stopping};
    if (request && request == comm->collectives) {
        stall.number = atomic_load(&comm->log.started);
        stall.signature = request->call.signature;
        for (const lane_t *lane = comm->run.lanes; lane < comm->run.lanes + LANES; lane++) {
            if (!lane->stage || lane->stage->kind != STAGE_MESSAGES)
                continue;
            if (lane->receive.pending)
                stall.recv_peer = lane->receive.peer;
            if (lane->step.to != NOBODY && (lane->send.pending || !lane->receive.pending))
                stall.send_peer = stage_rank(lane->stage, lane->step.to);
        }
    } else if (request) {
        stall.signature = request->call.signature;
        stall.tag = request->call.tag;
        *(stall.signature.kind == CALL_SEND ? &stall.send_peer : &stall.recv_peer) =
            stall.signature.root;
    }
    control_stalled(comm->control, &stall);
}

double drive_note_idle(coll_comm_t *comm)
{
    double now = clock_seconds();
    if (comm->idle_since == 0)
        comm->idle_since = now;
    if (now - comm->idle_since >= STALL_SECONDS)
        report_stall(comm);
    return now - comm->idle_since;
}

static void note_lost_slice(coll_comm_t *comm, double now)
{
    if (comm->lost_slices < MOST_LOST * LOST_SLICE)
        comm->lost_slices += LOST_SLICE;
    int lost = comm->lost_slices / LOST_SLICE;
    if (lost > FORGIVEN)
        comm->shun_until = now + SLICE_SECONDS * (1 << (lost - FORGIVEN));
}

static void yield(coll_comm_t *comm)
{
    pthread_mutex_unlock(&comm->lock);
    double before = clock_seconds();
    sched_yield();
    double after = clock_seconds();
    pthread_mutex_lock(&comm->lock);
    if (after - before <= SWITCH_SECONDS) {
        comm->crowded -= comm->crowded > 0;
        return;
    }
    if (comm->crowded < CROWDED_YIELDS)
        comm->crowded += YIELDS_PER_SWITCH;
    if (after - before <= SLICE_SECONDS)
        comm->lost_slices -= comm->lost_slices > 0;
    else
        note_lost_slice(comm, after);
}

static void sleep_on_messages(coll_comm_t *comm, long nanoseconds)
{
    struct pollfd event = {ucx_arm(comm->ucx), POLLIN, 0};
    /* Arming is refused while shared-memory sends queue, which can last. */
    if (event.fd < 0 && queue_advance(comm))
        return;
    pthread_mutex_unlock(&comm->lock);
    ppoll(&event, 1, &(struct timespec){0, event.fd < 0 ? DIVIDED_NAP_NANOSECONDS : nanoseconds},
          NULL);
    pthread_mutex_lock(&comm->lock);
}

static void sleep_on_slots(coll_comm_t *comm)
{
    uint32_t bell = node_announce_sleep(&comm->node);
    if (!queue_advance(comm)) {
        pthread_mutex_unlock(&comm->lock);
        node_sleep(&comm->node, bell, NAP_NANOSECONDS);
        pthread_mutex_lock(&comm->lock);
    }
    node_withdraw_sleep(&comm->node);
}

static void sleep_briefly(coll_comm_t *comm, double idle)
{
    bool on_slots = false, on_messages = comm->messages;
    for (const lane_t *lane = comm->run.lanes; lane < comm->run.lanes + LANES; lane++)
        if (lane->stage)
            *(lane->stage->kind == STAGE_MESSAGES ? &on_messages : &on_slots) = true;
    /* After a long wait, one more millisecond no longer counts. */
    bool divided = on_slots && idle < 0.1;
    if (on_messages)
        sleep_on_messages(comm, divided ? DIVIDED_NAP_NANOSECONDS : NAP_NANOSECONDS);
    else
        sleep_on_slots(comm);
}

/* A mutex is not fair: without this, a thread that wants to start a call could wait for long. */
static void step_aside(coll_comm_t *comm)
{
    pthread_mutex_unlock(&comm->lock);
    while (atomic_load(&comm->contenders) > 0)
        sched_yield();
    pthread_mutex_lock(&comm->lock);
}

/*
 * On a crowded core, spinning keeps a peer from running. But a tiny exchange takes half as many
 * switches if the last rank of each core to arrive stays for the result.
 */
static bool worth_spinning(coll_comm_t *comm, double idle)
{
    const lane_t *lane = &comm->run.lanes[0];
    if (!comm->crowded)
        return idle < SPIN_SECONDS;
    return idle < CROWDED_SPIN_SECONDS && lane->stage && comm->selector.tiny_bytes &&
           lane->stage->kind == STAGE_EXCHANGE && comm->run.busy_lanes == 1 &&
           exchange_waits_elsewhere(comm, lane);
}

void drive(coll_comm_t *comm, driver_t *driver)
{
    if (atomic_load_explicit(&comm->contenders, memory_order_relaxed) > 0) {
        step_aside(comm);
        return;
    }
    if (queue_advance(comm)) {
        driver->spins = 0;
        return;
    }
    if (!comm->crowded && driver->spins++ < QUICK_SPINS) {
        cpu_relax();
        return;
    }
    /* Only now, so that a call whose data has all arrived completes even if a peer has left. */
    if (queue_heed_verdict(comm))
        return;
    double idle = drive_note_idle(comm);
    if (worth_spinning(comm, idle))
        return;
    if (idle >= driver->patience || comm->idle_since + idle < comm->shun_until)
        sleep_briefly(comm, idle);
    else
        yield(comm);
}
