#include "libcoll/engine/drive.h"

#include "libcoll/engine/failure.h"
#include "libcoll/engine/queue.h"
#include "libcoll/engine/wait.h"
#include "libcoll/stage/stage.h"

#include <poll.h>
#include <sched.h>

/* A yield that takes longer has run another thread. Each turns spinning off for a few more. */
#define SWITCH_SECONDS 2e-6
enum { YIELDS_PER_SWITCH = 4, CROWDED_YIELDS = 64 };

/*
 * A thread that only computes keeps a yielded core for its whole time slice, while a sleeper takes
 * it back on waking. Where more than one switch in LOST_SLICE ends so, sleeping replaces yielding:
 * for as many waits as would together cost about that slice, and twice as many each time. A span
 * of time would not do, since it can run out between two bursts of calls.
 */
#define SLICE_SECONDS 0.5e-3
enum { LOST_SLICE = 8, FORGIVEN = 1, MOST_LOST = FORGIVEN + 8, SLEEPS_PER_SLICE = 256 };

#define SPIN_SECONDS 20e-6
#define CROWDED_SPIN_SECONDS 5e-6

/* A wait this long leaves the network to a thread whose calls are moving. */
#define DORMANT_SECONDS 0.01

/* Verdicts and addresses wake no sleeper, nor does the transport that it is not sleeping on. */
enum { NAP_NANOSECONDS = 1000000, DIVIDED_NAP_NANOSECONDS = 100000 };

/* Longer than the kernel's tick, so that no timer need be set: in a guest that costs microseconds.
 */
enum { SOUND_NAP_NANOSECONDS = 11000000 };

/* While others' requests keep a driver busy, it looks at the clock and the verdicts this often. */
enum { BUSY_PASSES = 256 };

void drive_contend(engine_t *engine)
{
    atomic_fetch_add(&engine->contenders, 1);
    pthread_mutex_lock(&engine->lock);
    atomic_fetch_sub(&engine->contenders, 1);
    atomic_fetch_add(&engine->handovers, 1);
}

/* A mutex is not fair: without this, another thread could wait for long. */
static void step_aside(engine_t *engine)
{
    unsigned handovers = atomic_load(&engine->handovers);
    pthread_mutex_unlock(&engine->lock);
    while (atomic_load(&engine->handovers) == handovers)
        sched_yield();
    drive_lock(engine);
}

static void note_lost_slice(engine_t *engine)
{
    if (engine->lost_slices < MOST_LOST * LOST_SLICE)
        engine->lost_slices += LOST_SLICE;
    int lost = engine->lost_slices / LOST_SLICE;
    if (lost > FORGIVEN)
        engine->shunned_yields = SLEEPS_PER_SLICE << (lost - FORGIVEN - 1);
}

static void yield(engine_t *engine)
{
    pthread_mutex_unlock(&engine->lock);
    double before = clock_seconds();
    sched_yield();
    double after = clock_seconds();
    drive_lock(engine);
    if (after - before <= SWITCH_SECONDS) {
        engine->crowded -= engine->crowded > 0;
        return;
    }
    if (engine->crowded < CROWDED_YIELDS)
        engine->crowded += YIELDS_PER_SWITCH;
    if (after - before <= SLICE_SECONDS)
        engine->lost_slices -= engine->lost_slices > 0;
    else
        note_lost_slice(engine);
}

static bool advance(engine_t *engine, driver_t *driver)
{
    wait_t *wait = driver->wait;
    bool moved = queue_advance(engine, wait ? wait->comm : NULL);
    if (wait && wait->moved) {
        wait->moved = false;
        driver->busy_passes = 0;
        moved = true;
    }
    if (moved) {
        driver->spins = 0;
        driver->idle_since = 0;
    }
    return moved;
}

static void nap(engine_t *engine, int descriptor, long nanoseconds)
{
    pthread_mutex_unlock(&engine->lock);
    ppoll(&(struct pollfd){descriptor, POLLIN, 0}, 1, &(struct timespec){0, nanoseconds}, NULL);
    drive_lock(engine);
}

static void sleep_on_messages(engine_t *engine, driver_t *driver, long nanoseconds)
{
    int descriptor = ucx_arm(engine->fabric.ucx);
    /* Arming is refused while shared-memory sends queue, which can last. */
    if (descriptor >= 0 || !advance(engine, driver))
        nap(engine, descriptor, descriptor < 0 ? DIVIDED_NAP_NANOSECONDS : nanoseconds);
}

static void sleep_on_slots(engine_t *engine, driver_t *driver, node_t *node, bell_t bell,
                           long nanoseconds)
{
    if (!advance(engine, driver)) {
        pthread_mutex_unlock(&engine->lock);
        node_sleep(bell, nanoseconds);
        drive_lock(engine);
    }
    node_withdraw_sleep(node, bell);
}

/* The lane of a call that is one small exchange, or NULL. */
static const lane_t *tiny_exchange(const coll_comm_t *comm)
{
    const lane_t *lane = comm ? &comm->run.lanes[0] : NULL;
    bool tiny = lane && lane->stage && comm->selector.tiny_bytes && comm->run.busy_lanes == 1 &&
                (lane->stage->kind == STAGE_EXCHANGE || lane->stage->kind == STAGE_COUNTS);
    return tiny ? lane : NULL;
}

/* A rank on the same core wakes this one at no cost, where any other must interrupt the core. */
static void sleep_soundly(engine_t *engine, driver_t *driver, coll_comm_t *comm)
{
    node_t *node = &comm->node;
    const lane_t *lane = tiny_exchange(comm);
    int mate = lane ? exchange_awaited_mate(&comm->run, lane) : NOBODY;
    bell_t bell =
        mate == NOBODY ? node_announce_sleep(node, true) : node_announce_following(node, mate);
    if (mate == NOBODY || exchange_awaited_mate(&comm->run, lane) == mate)
        sleep_on_slots(engine, driver, node, bell, SOUND_NAP_NANOSECONDS);
    else
        node_withdraw_sleep(node, bell);
}

static bool another_is_lively(const engine_t *engine, const wait_t *own, double now)
{
    for (const wait_t *wait = LIST_FIRST(&engine->waits); wait; wait = LIST_NEXT(wait, entry))
        if (wait != own && !wait->polls &&
            (wait->since == 0 || now - wait->since < DORMANT_SECONDS))
            return true;
    return false;
}

static void sleep_briefly(engine_t *engine, driver_t *driver, double idle)
{
    const wait_t *wait = driver->wait;
    const coll_comm_t *own = wait ? wait->comm : NULL;
    node_t *node = NULL;
    bool on_messages = engine->p2p.pending || engine->withdrawing, several = false;
    for (coll_comm_t *comm = TAILQ_FIRST(&engine->active); comm;
         comm = TAILQ_NEXT(comm, active_entry)) {
        for (const lane_t *lane = comm->run.lanes; lane < comm->run.lanes + LANES; lane++) {
            if (!lane->stage || !queue_drives(comm, own))
                continue;
            on_messages |= !lane_is_in_node(lane) || lane->send.pending || lane->receive.pending;
            if (!lane_is_in_node(lane))
                continue;
            several |= node && node != &comm->node;
            node = !node || comm == own ? &comm->node : node;
        }
    }
    /* After a long wait, one more millisecond no longer counts. */
    bool divided = node && (on_messages || several) && idle < 0.1;
    long nanoseconds = divided ? DIVIDED_NAP_NANOSECONDS : NAP_NANOSECONDS;
    if (idle >= DORMANT_SECONDS && another_is_lively(engine, wait, driver->idle_since + idle))
        on_messages = false;
    if (on_messages && engine->fabric.ucx)
        sleep_on_messages(engine, driver, nanoseconds);
    else if (own && node == &own->node && !divided && engine->shunned_yields)
        sleep_soundly(engine, driver, wait->comm);
    else if (node)
        sleep_on_slots(engine, driver, node, node_announce_sleep(node, false), nanoseconds);
    else
        nap(engine, -1, nanoseconds);
}

/*
 * On a crowded core, spinning keeps a peer from running. But a tiny exchange takes half as many
 * switches if the last rank of each core to arrive stays for the result. It stays longer where the
 * alternative is to sleep, and so does a rank whose only neighbours are strangers.
 */
static bool worth_spinning(const engine_t *engine, const wait_t *wait, double idle)
{
    const coll_comm_t *comm = wait ? wait->comm : TAILQ_FIRST(&engine->active);
    bool shuns = engine->shunned_yields && wait;
    if (!engine->crowded || (shuns && !comm->selector.crowded))
        return idle < SPIN_SECONDS;
    const lane_t *lane = tiny_exchange(comm);
    return idle < (shuns ? SPIN_SECONDS : CROWDED_SPIN_SECONDS) && lane &&
           exchange_awaited_mate(&comm->run, lane) == NOBODY;
}

/* Returns the time, or 0 if a verdict has ended requests. */
static double look_up(engine_t *engine, driver_t *driver)
{
    if (failure_heed(engine))
        return 0;
    double now = clock_seconds();
    if (driver->wait)
        wait_note_idle(driver->wait, now);
    wait_survey(engine, now);
    return now;
}

static void stand_by(engine_t *engine, driver_t *driver)
{
    if (!engine->crowded && driver->spins++ < QUICK_SPINS) {
        cpu_relax();
        return;
    }
    /* Only now, so that a call whose data has all arrived completes even if a peer has left. */
    double now = look_up(engine, driver);
    if (now == 0)
        return;
    if (driver->idle_since == 0)
        driver->idle_since = now;
    double idle = now - driver->idle_since;
    if (worth_spinning(engine, driver->wait, idle))
        return;
    if (idle < driver->patience && !engine->shunned_yields) {
        yield(engine);
        return;
    }
    sleep_briefly(engine, driver, idle);
    engine->shunned_yields -= engine->shunned_yields > 0;
}

void drive(engine_t *engine, driver_t *driver)
{
    if (!advance(engine, driver))
        stand_by(engine, driver);
    else if (++driver->busy_passes % BUSY_PASSES == 0)
        look_up(engine, driver);
    const coll_request_t *request = driver->wait ? driver->wait->request : NULL;
    if (atomic_load_explicit(&engine->contenders, memory_order_relaxed) > 0 &&
        !(request && request->done))
        step_aside(engine);
}
