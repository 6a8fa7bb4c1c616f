#include "spank/watch/tracker.h"

#include "spank/step/outcome.h"
#include "spank/watch/pace.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STILL_LEAST = SECOND / 2, /* a whole tick without running */
    LONG_WAIT = 3 * SECOND / 2,
    INSPECTION_PATIENCE = 8 * SECOND,
    /* From a timeout to the exit, a framework prints and tears itself down. */
    EXIT_AFTER_WAIT = 5 * SECOND,
    /* A tripwire by ptrace is armed for one tick in this many, once debuggers have their turn. */
    YIELD_TICKS = 10,
    RECHECK = 10 * SECOND,
    /* An inspection can fail for a moment, as when the rank gets no processor. */
    BLIND_TRIES = 3,
};

void tracker_start(struct tracker *tracker, struct counted_rank id, struct tracker_terms terms)
{
    int64_t now = pace_now();
    *tracker = (struct tracker){
        .id = id,
        .terms = terms,
        .exit_fd = id.is_worker ? (int)syscall(SYS_pidfd_open, id.process, 0) : -1,
        .thread = id.process,
        .inspection.fd = -1,
        .ticked_at = now,
        .ran_at = now,
        .place_since = now,
    };
}

void tracker_stop(struct tracker *tracker)
{
    struct inspected unused;
    tripwire_disarm(&tracker->tripwire);
    tracker->is_armed = false;
    if (tracker->inspection.fd >= 0)
        inspection_finish(&tracker->inspection, &unused);
    if (tracker->exit_fd >= 0)
        close(tracker->exit_fd);
    tracker->inspection.fd = tracker->exit_fd = -1;
}

static uint64_t count_sleeps(const struct tracker *tracker)
{
    return process_status(tracker->thread, "voluntary_ctxt_switches", 10);
}

static bool is_still(const struct tracker *tracker)
{
    return tracker->ticked_at - tracker->ran_at >= STILL_LEAST;
}

static bool is_stopped(const struct tracker *tracker)
{
    return (tracker->state.state == 'T' || tracker->state.state == 't') && is_still(tracker);
}

/* Stopping a thread, and letting it sleep again, counts as its switches. */
static void excuse_own_stop(struct tracker *tracker, uint64_t before)
{
    if (count_sleeps(tracker) != before)
        tracker->excused_switches += 2;
}

static bool arm(struct tracker *tracker)
{
    tracker->armed_at = pace_now();
    return tracker->is_armed =
               tripwire_arm(&tracker->tripwire, tracker->thread, tracker->seen.exit_address);
}

static void disarm(struct tracker *tracker)
{
    if (!tracker->is_armed)
        return;
    uint64_t before = count_sleeps(tracker);
    tripwire_disarm(&tracker->tripwire);
    tracker->is_armed = false;
    excuse_own_stop(tracker, before);
}

void tracker_end_wait(struct tracker *tracker)
{
    if (tracker_waits_long(tracker)) {
        tracker_sample(tracker, &tracker->last_wait);
        tracker->last_wait_ended = pace_now();
    }
    disarm(tracker);
    tracker->proof = PROOF_NO_WAIT;
    tracker->place_since = pace_now();
}

static void read_states(struct tracker *tracker)
{
    struct process_state thread, process;
    int64_t now = pace_now();
    if (!process_state(tracker->id.process, tracker->thread, &thread))
        tracker->thread = tracker->id.process;
    uint64_t switches = count_sleeps(tracker);
    if (thread.state == 'R' || switches - tracker->switches > tracker->excused_switches ||
        (thread.cpu != tracker->state.cpu && !tracker->excused_switches))
        tracker->ran_at = now;
    process_state(tracker->id.process, 0, &process);
    /* A tenth of a core. The main thread may sleep while a pool computes. */
    tracker->is_busy = thread.state == 'R' || (process.cpu - tracker->process_cpu) * 10 >
                                                  (uint64_t)(now - tracker->ticked_at);
    tracker->state = thread;
    tracker->switches = switches;
    tracker->excused_switches = 0;
    tracker->process_cpu = process.cpu;
    tracker->ticked_at = now;
}

/* Only one tracer fits, and a reported hang is when people attach theirs. */
static void yield_to_debuggers(struct tracker *tracker)
{
    uint32_t waited = pace_since(tracker->wait_since), after = tracker->terms.yield_after;
    if (tracker->is_armed && tracker->tripwire.by_ptrace && after && waited > after)
        disarm(tracker);
    else if (!tracker->is_armed && waited / SECOND % YIELD_TICKS == 0)
        arm(tracker);
}

static void follow_wait(struct tracker *tracker)
{
    bool tripped = tracker->is_armed && tripwire_tripped(&tracker->tripwire);
    if (tripped || (tracker->proof == PROOF_STILL && !is_still(tracker))) {
        tracker_end_wait(tracker);
        return;
    }
    if (!is_stopped(tracker))
        tracker->wait_seen_at = pace_now();
    if (tracker->proof != PROOF_TRIPWIRE)
        return;
    if (is_still(tracker) && tracker->tripwire.by_ptrace) {
        disarm(tracker);
        tracker->proof = PROOF_STILL;
    } else {
        yield_to_debuggers(tracker);
    }
}

static bool inspection_is_due(const struct tracker *tracker)
{
    /* The wait may have ended just before the wire was set, or be left by an exception. */
    if (tracker->is_armed)
        return tracker->inspected_at <= tracker->armed_at ||
               pace_since(tracker->inspected_at) >= RECHECK;
    if (is_still(tracker))
        return tracker->inspected_at <= tracker->ran_at + STILL_LEAST;
    return pace_since(tracker->inspected_at) + STILL_LEAST >= tracker->terms.period;
}

void tracker_catch_up(struct tracker *tracker, bool closely)
{
    if (pace_since(tracker->ticked_at) >= STILL_LEAST || !tracker->state.state) {
        read_states(tracker);
        if (tracker->proof)
            follow_wait(tracker);
    }
    if (closely && !tracker_waits_long(tracker)) {
        struct pids family = {0};
        pids_add(&family, tracker->id.process);
        pids_add_descendants(&family);
        writing_look(&tracker->writing, &family);
        free(family.at);
    }
}

void tracker_tick(struct tracker *tracker, bool closely)
{
    if (tracker->inspection.fd >= 0 && pace_since(tracker->inspected_at) > INSPECTION_PATIENCE)
        tracker_take_inspection(tracker);
    tracker_catch_up(tracker, closely);
    if (inspection_is_due(tracker))
        tracker_inspect(tracker, DEPTH_QUICK);
}

void tracker_inspect(struct tracker *tracker, enum depth depth)
{
    if (tracker->inspection.fd >= 0)
        return;
    uint64_t before = count_sleeps(tracker);
    tracker->inspected_at = pace_now();
    if (!inspection_start(&tracker->inspection, tracker->id.process, depth))
        tracker->inspection.fd = -1;
    excuse_own_stop(tracker, before);
}

static enum proof prove_wait(struct tracker *tracker)
{
    if (tracker->seen.sighting.kind == AT_RENDEZVOUS)
        return PROOF_PLACE;
    if (is_still(tracker))
        return PROOF_STILL;
    if (tracker->is_armed || arm(tracker))
        return PROOF_TRIPWIRE;
    return tracker->proof == PROOF_TRIPWIRE ? PROOF_TRIPWIRE : PROOF_NONE;
}

static bool is_wait(const struct inspected *seen)
{
    return seen->sighting.kind == AT_PEERS || seen->sighting.kind == AT_RENDEZVOUS;
}

/* The inner frames of a waiter that spins differ from one look to the next. */
static bool is_same_wait(const struct inspected *a, const struct inspected *b)
{
    return a->sighting.kind == b->sighting.kind &&
           strcmp(a->sighting.call, b->sighting.call) == 0 &&
           (a->exit_address == b->exit_address || a->sighting.kind == AT_RENDEZVOUS);
}

bool tracker_take_inspection(struct tracker *tracker)
{
    struct inspected seen;
    inspection_finish(&tracker->inspection, &seen);
    tracker->inspection.fd = -1;
    bool is_blind = *seen.sighting.unreadable && !*seen.sighting.place && !is_wait(&seen);
    tracker->blind_count = is_blind ? tracker->blind_count + 1 : 0;
    if (is_blind && tracker->blind_count < BLIND_TRIES) {
        tracker->inspected_at = 0;
        return false;
    }
    /* A debugger may have attached. What else shows the wait still holds. */
    if (is_blind && tracker->proof && tracker->proof != PROOF_NONE)
        return true;
    if (tracker->proof && !(is_wait(&seen) && is_same_wait(&seen, &tracker->seen)))
        tracker_end_wait(tracker);
    if (seen.thread && seen.thread != tracker->thread && is_wait(&seen)) {
        tracker->thread = seen.thread;
        read_states(tracker);
    }
    if (seen.identity != tracker->seen.identity)
        tracker->place_since = is_still(tracker) ? tracker->ran_at : pace_now();
    tracker->seen = seen;
    bool may_wait = is_blind && tracker->id.has_framework && is_still(tracker) &&
                    !tracker->is_busy && seen.sighting.kind == AT_WORK;
    if (!is_wait(&seen) && !may_wait) {
        tracker->thread = tracker->id.process;
        return true;
    }
    enum proof proof = prove_wait(tracker);
    if (!tracker->proof || (tracker->proof == PROOF_NONE && proof != PROOF_NONE))
        tracker->wait_since = is_still(tracker) ? tracker->ran_at : pace_now();
    tracker->proof = proof;
    if (!is_stopped(tracker))
        tracker->wait_seen_at = pace_now();
    return true;
}

bool tracker_waits_long(const struct tracker *tracker)
{
    return tracker->proof && !is_stopped(tracker) && pace_since(tracker->wait_since) >= LONG_WAIT;
}

void tracker_take_exit(struct tracker *tracker, uint32_t status, bool out_of_memory)
{
    struct sample *exit = &tracker->exit;
    tracker_end_wait(tracker);
    tracker_stop(tracker);
    if (status && pace_since(tracker->last_wait_ended) <= EXIT_AFTER_WAIT &&
        tracker->last_wait.wait_is_proven)
        *exit = tracker->last_wait;
    exit->rank = tracker->id.rank;
    exit->process = (uint32_t)tracker->id.process;
    exit->activity = ACTIVITY_EXITED;
    exit->status = status;
    exit->out_of_memory = out_of_memory;
    exit->waits = outcome_gave_up(exit);
    tracker->has_exited = true;
    tracker->exited_at = pace_now();
}

static enum activity activity_of(const struct tracker *tracker)
{
    if (is_stopped(tracker))
        return ACTIVITY_STOPPED;
    if (tracker->state.state == 'D' && is_still(tracker) && !writing_goes_on(&tracker->writing))
        return ACTIVITY_IN_IO;
    if (!tracker_waits_long(tracker) && writing_goes_on(&tracker->writing))
        return ACTIVITY_WRITING;
    return tracker->is_busy ? ACTIVITY_COMPUTING : ACTIVITY_ASLEEP;
}

void tracker_sample(const struct tracker *tracker, struct sample *sample)
{
    if (tracker->has_exited) {
        *sample = tracker->exit;
        sample->held = sample->still = pace_since(tracker->exited_at);
        return;
    }
    *sample = (struct sample){
        .rank = tracker->id.rank,
        .process = (uint32_t)tracker->id.process,
        .activity = activity_of(tracker),
        .waits = tracker->proof != PROOF_NO_WAIT,
        .wait_is_proven = tracker->proof != PROOF_NONE,
        .waited = tracker->proof ? pace_since(tracker->wait_since) : 0,
        .since_wait = tracker->wait_seen_at ? pace_since(tracker->wait_seen_at) : SAMPLE_NEVER,
        .held = pace_since(is_still(tracker) && tracker->ran_at < tracker->place_since
                               ? tracker->ran_at
                               : tracker->place_since),
        .still = is_still(tracker) ? pace_since(tracker->ran_at) : 0,
        .sighting = tracker->seen.sighting,
    };
    char path[PATH_MAX];
    if (sample->activity == ACTIVITY_IN_IO) {
        process_blocking_file(tracker->id.process, tracker->thread, path, sizeof path);
        writing_name_file(sample->file, sizeof sample->file, path);
    } else if (sample->activity == ACTIVITY_WRITING) {
        text_copy(sample->file, sizeof sample->file, tracker->writing.file);
    }
}
