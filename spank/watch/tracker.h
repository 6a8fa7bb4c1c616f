/* Follows one rank: whether it is in a wait, and whether that is still the same one. */
#ifndef DDP_TRACKER_H
#define DDP_TRACKER_H

#include "spank/watch/census.h"
#include "spank/watch/inspection.h"
#include "spank/watch/tripwire.h"
#include "spank/watch/writing.h"

/* What shows that a wait has not ended. */
enum proof {
    PROOF_NO_WAIT,
    PROOF_STILL,    /* the thread has not run */
    PROOF_TRIPWIRE, /* it runs, but has not passed the wait's exit */
    PROOF_PLACE,    /* it is at the same rendezvous, which is passed once */
    PROOF_NONE,     /* it is at the same line whenever it is looked at, as in a healthy loop */
};

struct tracker_terms {
    uint32_t period;      /* between routine inspections of a rank that runs */
    uint32_t yield_after; /* from a wait of this length, debuggers get their turn; 0: never */
};

struct tracker {
    struct counted_rank id;
    struct tracker_terms terms;
    int exit_fd; /* readable once a worker has exited; else -1 */

    pid_t thread;
    struct process_state state;
    uint64_t switches, excused_switches, process_cpu;
    bool is_busy;
    int64_t ticked_at, ran_at;

    struct inspection inspection; /* its fd is -1 between them */
    struct inspected seen;
    int64_t inspected_at, place_since;
    uint32_t blind_count;

    enum proof proof;
    struct tripwire tripwire; /* may hold on to its thread for a while after it is disarmed */
    bool is_armed;
    int64_t armed_at;
    int64_t wait_since, wait_seen_at;
    struct sample last_wait; /* that was long, as it was at its end */
    int64_t last_wait_ended;

    struct writing writing;
    bool has_exited;
    struct sample exit;
    int64_t exited_at;
};

void tracker_start(struct tracker *tracker, struct counted_rank id, struct tracker_terms terms);
void tracker_stop(struct tracker *tracker);

/* Reads what /proc says now. Follows the rank's writing only if `closely`. */
void tracker_catch_up(struct tracker *tracker, bool closely);

/* Once a second: the same, and an inspection if one is due. */
void tracker_tick(struct tracker *tracker, bool closely);

/* Starts an inspection, unless one is under way. */
void tracker_inspect(struct tracker *tracker, enum depth depth);

/* When `inspection.fd` is readable. Returns false if it is worth another try. */
bool tracker_take_inspection(struct tracker *tracker);

/* Whether a wait has lasted long enough for the hub to hear of it. */
bool tracker_waits_long(const struct tracker *tracker);

void tracker_end_wait(struct tracker *tracker);

/* Stops following it. From now on its sample is that of its exit. */
void tracker_take_exit(struct tracker *tracker, uint32_t status, bool out_of_memory);

void tracker_sample(const struct tracker *tracker, struct sample *sample);

#endif
