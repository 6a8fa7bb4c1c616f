#include "spank/watch/ranks.h"

#include "spank/watch/pace.h"
#include "spank/watch/tracker.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    /* A verdict is due within 5 s, and a wait that spins is found up to this much late. */
    PERIOD = 3 * SECOND,
    SHORT_THRESHOLD = 30 * SECOND, /* below it, ranks are looked at every second */
    ALERT_LENGTH = 70 * SECOND,    /* longer than the hub's pause between looks at a stall */
    MEMORY_PERIOD = 5 * SECOND,
    LEFTOVERS_MOST = 32,
};

struct slot {
    struct tracker tracker;
    int64_t announced_wait; /* its start, or 0 */
    bool announced_writing;
    enum { LOOK_NONE, LOOK_WANTED, LOOK_STARTED } look;
    enum depth depth;
};

struct ranks {
    const struct watch_orders *orders;
    struct channel *hub;
    struct tracker_terms terms;
    struct census census;
    struct slot *slots[RANKS_PER_TASK_MOST];
    struct tracker own; /* the last rank that was no worker, for the end of its wait */
    struct tripwire leftovers[LEFTOVERS_MOST]; /* of forgotten ranks, yet to let go */
    size_t leftover_count;
    int64_t counted_at, looked_at, memory_read_at;
    uint64_t memory_kills[2]; /* the older first: a large process takes a while to die */
    uint32_t look;
    bool owes_look, is_stopped;
};

#define EACH_SLOT(ranks, i) for (uint32_t i = 0; (i) < RANKS_PER_TASK_MOST; (i)++)

static struct tracker *live_tracker(const struct ranks *ranks, uint32_t i)
{
    struct slot *slot = ranks->slots[i];
    return slot && !slot->tracker.has_exited && !ranks->is_stopped ? &slot->tracker : NULL;
}

struct ranks *ranks_create(const struct watch_orders *orders, struct channel *hub)
{
    struct ranks *ranks = calloc(1, sizeof *ranks);
    uint32_t threshold = watch_orders_threshold(orders);
    if (!ranks)
        return NULL;
    ranks->orders = orders;
    ranks->hub = hub;
    ranks->terms.period = threshold < SHORT_THRESHOLD ? SECOND : PERIOD;
    /* What may end the step must not miss a moment of progress. */
    ranks->terms.yield_after = orders->terms.hang_limit ? 0 : threshold + PERIOD;
    ranks->memory_kills[0] = ranks->memory_kills[1] = process_count_memory_kills();
    return ranks;
}

static void announce(struct ranks *ranks, uint32_t i)
{
    struct bulletin bulletin = {.kind = BULLETIN_SAMPLE, .number = i};
    struct slot *slot = ranks->slots[i];
    if (slot) {
        tracker_sample(&slot->tracker, &bulletin.sample);
        slot->announced_wait = bulletin.sample.waits ? slot->tracker.wait_since : 0;
        slot->announced_writing = writing_goes_on(&slot->tracker.writing);
    }
    channel_send_bulletin(ranks->hub, &bulletin);
}

static void announce_news(struct ranks *ranks, uint32_t i)
{
    const struct slot *slot = ranks->slots[i];
    const struct tracker *tracker = &slot->tracker;
    int64_t wait = tracker->proof ? tracker->wait_since : 0;
    if ((wait != slot->announced_wait && (slot->announced_wait || tracker_waits_long(tracker))) ||
        writing_goes_on(&tracker->writing) != slot->announced_writing)
        announce(ranks, i);
}

static void take_exit(const struct ranks *ranks, struct tracker *tracker, uint32_t status)
{
    /* A shell reports its child's signal as a status. */
    bool killed = status == SIGKILL || status == W_EXITCODE(128 + SIGKILL, 0);
    tracker_take_exit(tracker, status,
                      killed && process_count_memory_kills() != ranks->memory_kills[0]);
}

/* A worker's status is ours to read only until its launcher has reaped it. */
static bool notice_exit(struct ranks *ranks, uint32_t i)
{
    struct tracker *tracker = &ranks->slots[i]->tracker;
    struct process_state state;
    bool is_there = process_state(tracker->id.process, 0, &state);
    if (is_there && state.state != 'Z' && state.state != 'X')
        return false;
    take_exit(ranks, tracker, is_there ? state.status : STATUS_UNKNOWN);
    announce(ranks, i);
    return true;
}

static void forget(struct ranks *ranks, uint32_t i)
{
    struct tracker *tracker = &ranks->slots[i]->tracker;
    tracker_stop(tracker);
    if (tracker->tripwire.thread)
        ranks->leftovers[ranks->leftover_count++ % LEFTOVERS_MOST] = tracker->tripwire;
    tracker->tripwire = (struct tripwire){0};
    if (!tracker->id.is_worker && tracker->wait_seen_at) {
        tracker_end_wait(tracker);
        ranks->own = *tracker;
    }
    free(ranks->slots[i]);
    ranks->slots[i] = NULL;
    announce(ranks, i);
}

static bool is_counted(const struct census *census, struct counted_rank id)
{
    for (size_t i = 0; i < census->count; i++)
        if (census->ranks[i].process == id.process && census->ranks[i].rank == id.rank &&
            census->ranks[i].is_worker == id.is_worker)
            return true;
    return false;
}

/* A new rank means a new round, in which those that have exited no longer count. */
static void follow(struct ranks *ranks, struct counted_rank id)
{
    uint32_t vacant = RANKS_PER_TASK_MOST;
    EACH_SLOT (ranks, i) {
        if (ranks->slots[i] && ranks->slots[i]->tracker.id.process == id.process) {
            ranks->slots[i]->tracker.id = id;
            return;
        }
    }
    EACH_SLOT (ranks, i) {
        if (ranks->slots[i] && ranks->slots[i]->tracker.has_exited)
            forget(ranks, i);
        if (!ranks->slots[i] && i < vacant)
            vacant = i;
    }
    if (vacant == RANKS_PER_TASK_MOST || !(ranks->slots[vacant] = calloc(1, sizeof(struct slot))))
        return;
    tracker_start(&ranks->slots[vacant]->tracker, id, ranks->terms);
    announce(ranks, vacant);
}

static void count_ranks(struct ranks *ranks)
{
    struct census *census = &ranks->census;
    ranks->counted_at = pace_now();
    census_take(census, (pid_t)ranks->orders->program, ranks->orders->task);
    EACH_SLOT (ranks, i) {
        const struct tracker *tracker = live_tracker(ranks, i);
        if (tracker && !is_counted(census, tracker->id) &&
            !(tracker->id.is_worker && notice_exit(ranks, i)))
            forget(ranks, i);
    }
    /* A launcher that has outlived its workers is no rank. */
    for (size_t i = 0; i < census->count; i++)
        if (census->ranks[i].process != census->launcher)
            follow(ranks, census->ranks[i]);
}

static void advance_look(struct ranks *ranks)
{
    bool is_done = ranks->owes_look;
    EACH_SLOT (ranks, i) {
        struct tracker *tracker = live_tracker(ranks, i);
        struct slot *slot = ranks->slots[i];
        if (tracker && slot->look == LOOK_WANTED && tracker->inspection.fd < 0) {
            tracker_inspect(tracker, slot->depth);
            slot->look = LOOK_STARTED;
        }
        if (tracker && slot->look == LOOK_STARTED && tracker->inspection.fd < 0) {
            slot->look = LOOK_NONE;
            announce(ranks, i);
        }
        is_done &= !tracker || slot->look == LOOK_NONE;
    }
    if (is_done) {
        ranks->owes_look = false;
        channel_send_word(ranks->hub, BULLETIN_LOOKED, ranks->look);
    }
}

static void tick_trackers(struct ranks *ranks)
{
    EACH_SLOT (ranks, i) {
        struct tracker *tracker = live_tracker(ranks, i);
        if (tracker) {
            tracker_tick(tracker, pace_since(ranks->looked_at) < ALERT_LENGTH);
            announce_news(ranks, i);
        }
    }
}

void ranks_tick(struct ranks *ranks)
{
    if (ranks->is_stopped)
        return;
    if (pace_since(ranks->memory_read_at) >= MEMORY_PERIOD) {
        ranks->memory_read_at = pace_now();
        ranks->memory_kills[0] = ranks->memory_kills[1];
        ranks->memory_kills[1] = process_count_memory_kills();
    }
    if (!watch_orders_threshold(ranks->orders))
        return;
    if (pace_since(ranks->counted_at) + SECOND / 2 >= ranks->terms.period)
        count_ranks(ranks);
    tick_trackers(ranks);
    advance_look(ranks);
}

/* Python's lines come cheaply. Others', and a data loader's workers', do not. */
static bool lacks_lines(const struct tracker *tracker)
{
    const struct sighting *sighting = &tracker->seen.sighting;
    return sighting->kind == AT_LOADER || !strstr(sighting->place, ".py:");
}

void ranks_look(struct ranks *ranks, const struct bulletin *request)
{
    bool in_full = request->kind == BULLETIN_LOOK;
    ranks->look = request->number;
    ranks->owes_look = true;
    ranks->looked_at = pace_now();
    if (!ranks->is_stopped)
        count_ranks(ranks);
    EACH_SLOT (ranks, i) {
        struct tracker *tracker = live_tracker(ranks, i);
        struct slot *slot = ranks->slots[i];
        if (!tracker)
            continue;
        tracker_catch_up(tracker, true);
        if (!in_full && tracker_waits_long(tracker) && tracker->proof != PROOF_NONE) {
            announce_news(ranks, i);
            continue;
        }
        bool owed_in_full = slot->look && slot->depth == DEPTH_FULL;
        slot->depth = in_full || owed_in_full || lacks_lines(tracker) ? DEPTH_FULL : DEPTH_QUICK;
        slot->look = LOOK_WANTED;
    }
    advance_look(ranks);
}

size_t ranks_list_fds(const struct ranks *ranks, struct pollfd *fds)
{
    size_t count = 0;
    EACH_SLOT (ranks, i) {
        const struct tracker *tracker = live_tracker(ranks, i);
        if (tracker && tracker->exit_fd >= 0)
            fds[count++] = (struct pollfd){.fd = tracker->exit_fd, .events = POLLIN};
        if (tracker && tracker->inspection.fd >= 0)
            fds[count++] = (struct pollfd){.fd = tracker->inspection.fd, .events = POLLIN};
    }
    return count;
}

static bool is_ready(const struct pollfd *fds, size_t count, int fd)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i].fd == fd)
            return fds[i].revents;
    return false;
}

void ranks_serve(struct ranks *ranks, const struct pollfd *fds, size_t count)
{
    EACH_SLOT (ranks, i) {
        struct tracker *tracker = live_tracker(ranks, i);
        if (!tracker || (is_ready(fds, count, tracker->exit_fd) && notice_exit(ranks, i)) ||
            !is_ready(fds, count, tracker->inspection.fd))
            continue;
        if (!tracker_take_inspection(tracker) && ranks->slots[i]->look)
            ranks->slots[i]->look = LOOK_WANTED;
        pids_remove(&ranks->census.parents, tracker->id.process);
        if (tracker->seen.sighting.kind == AT_CHILDREN && !tracker->wait_seen_at)
            pids_add(&ranks->census.parents, tracker->id.process);
        announce_news(ranks, i);
    }
    advance_look(ranks);
}

void ranks_take_status(struct ranks *ranks, pid_t process, int status)
{
    for (size_t i = 0; i < LEFTOVERS_MOST; i++)
        if (ranks->leftovers[i].thread == process)
            tripwire_take_status(&ranks->leftovers[i], status);
    EACH_SLOT (ranks, i) {
        struct tracker *tracker = live_tracker(ranks, i);
        if (ranks->slots[i] && ranks->slots[i]->tracker.tripwire.thread == process)
            tripwire_take_status(&ranks->slots[i]->tracker.tripwire, status);
        if (tracker && tracker->id.is_worker && tracker->id.process == process &&
            (WIFEXITED(status) || WIFSIGNALED(status))) {
            take_exit(ranks, tracker, (uint32_t)status & UINT16_MAX);
            announce(ranks, i);
        }
    }
}

void ranks_stop(struct ranks *ranks)
{
    EACH_SLOT (ranks, i)
        if (live_tracker(ranks, i))
            tracker_stop(live_tracker(ranks, i));
    ranks->is_stopped = true;
}

void ranks_describe_end(struct ranks *ranks, int status, struct sample *sample)
{
    struct tracker *own = &ranks->own;
    EACH_SLOT (ranks, i) {
        const struct tracker *tracker = live_tracker(ranks, i);
        if (tracker && !(tracker->id.is_worker && notice_exit(ranks, i)))
            forget(ranks, i);
    }
    ranks->is_stopped = true;
    if (!own->id.process)
        tracker_start(own,
                      (struct counted_rank){.process = (pid_t)ranks->orders->program,
                                            .rank = ranks->orders->task},
                      ranks->terms);
    take_exit(ranks, own, (uint32_t)status & UINT16_MAX);
    tracker_sample(own, sample);
}
