/*
 * The inside of a control. One lock guards all controls of the process, since they are seldom
 * busy, and forks and failures concern them all. The functions here need it held, and never block.
 */
#ifndef COLL_CONTROL_STATE_H
#define COLL_CONTROL_STATE_H

#include "libcoll/control/control.h"
#include "libcoll/control/message.h"
#include "libcoll/control/tree.h"
#include "libcoll/socket/dial.h"
#include "libcoll/socket/listener.h"

#include <pthread.h>

enum { PARENT, FIRST_CHILD, NEIGHBOURS = FIRST_CHILD + TREE_FANOUT };

typedef struct {
    channel_t channel;
    int rank;
    int ranks;       /* in a child's subtree; 0 for the parent */
    bool joined;     /* the channel is or has been open */
    bool leaving;    /* a child's subtree has said goodbye */
    double asked_at; /* when it was sent something that it has not answered yet, or 0 */
    bool stale;      /* that was an earlier roll call */
    void *gathered;  /* a child's set-up records */
    size_t gathered_bytes;
    verdict_t *last_words;
    double last_words_at;
} neighbour_t;

typedef struct {
    uint64_t entered, completed; /* counts of allgathers */
    const void *mine;            /* until it has been passed up */
    void *all;                   /* while the caller waits */
    size_t bytes;
} gather_t;

/* Key r is rank r's UCX address, and key size + r its contact. */
typedef struct {
    entry_t *_Atomic entry;
    uint32_t bytes;
    uint32_t wanted_by; /* a bit for each neighbour */
    _Atomic bool requested;
} listing_t;

/* What this rank waits for. */
typedef struct {
    stall_t stall;
    wait_t wait;
    double reported_at;
    double suspended; /* seconds of the stall in which this process did not run */
    uint64_t moves;   /* the sum of the call log's counters, when reported */
    double asked_at;  /* the last roll call, or request for one */
    uint64_t sampled; /* the same sum at the last roll call */
    double sampled_at, moved_at;
    double lost_at; /* when the transport failed, or 0 */
    verdict_t lost; /* the verdict, if nothing else explains that */
} waiter_t;

/* A call to the peers of a long stall, to see whether the network between us works. */
typedef struct {
    double since; /* identifies the stall */
    int step;     /* 0 for the receive's peer, 1 for the send's, 2 when done */
    int peer;     /* the one being called, or that could not be; else -1 */
    double called_at;
    dial_t dial;
} probe_t;

typedef struct {
    report_t *report; /* while one is open */
    uint64_t quote;
    bool for_parent; /* else this rank judges it */
    double opened_at;
} roll_call_t;

struct control {
    control_t *next;
    const call_log_t *calls;
    settings_t settings;
    int fanout;
    contact_t contact;
    tree_t tree;
    member_t *members;
    double started_at;

    pthread_t thread;
    bool running, stopping, forked;
    int wake_fd;
    pthread_cond_t changed;

    listener_t listener;
    dial_t dial; /* to the parent */
    double dialled_at;
    bool parent_lost;   /* it cannot be called, so there is nobody to wait for */
    char obstacle[192]; /* why rank 0 cannot be asked for the parent's contact */
    const char *advice; /* the wireup's, or NULL */
    neighbour_t neighbours[NEIGHBOURS];
    int neighbour_count;

    gather_t gather;
    listing_t *directory;
    waiter_t waiter;
    probe_t probe;
    roll_call_t roll;
    double listened_at; /* when the thread last looked for answers */

    bool leaving;
    _Atomic bool left;
    _Atomic int status;
    verdict_t verdict;
};

extern pthread_mutex_t control_lock;
extern control_t *all_controls;

/* control.c. These two take the lock themselves. */
coll_status_t control_create(const settings_t *settings, const call_log_t *calls,
                             control_t **created);
coll_status_t control_start(control_t *control, int rank, int size);

/* loop.c */
void *loop_run(void *argument);
void loop_watch(const control_t *control, watch_t *watch);
void loop_wake(const control_t *control);
void loop_call(const control_t *control, dial_t *dial, const contact_t *contact);
void loop_tell(control_t *control, int first, const neighbour_t *except, message_t type,
               const void *body, size_t size);
void goodbye_advance(control_t *control);

/* verdict.c. `source` has told us, and is not told back; it may be NULL. */
void verdict_give(control_t *control, const verdict_t *verdict, const neighbour_t *source);
void verdict_pass_on(const control_t *from, control_t *to);
void verdict_own_failure(control_t *control, coll_status_t status, const char *text);
void verdict_lost_neighbour(control_t *control, const neighbour_t *neighbour, int error);
void verdict_unreachable_parent(control_t *control);

/* A verdict of any communicator that would explain why this process leaves at `time`, or none. */
verdict_t verdict_shortly_before(double time);
#define THEN_HERE " That happened on another communicator; then "

/* gather.c. gather_wait is control_allgather, also ended by a verdict of `parent`, if given. */
coll_status_t gather_wait(control_t *control, control_t *parent, const void *mine, size_t bytes,
                          void *all);
void gather_receive(control_t *control, neighbour_t *from, const frame_t *frame);
void gather_sleep(control_t *control);

/* directory.c */
void directory_receive(control_t *control, neighbour_t *from, const frame_t *frame);
bool directory_find_contact(control_t *control, int rank, contact_t *contact);
void directory_free(control_t *control);

/* waiter.c */
void waiter_report(control_t *control, wait_t wait, const stall_t *stall);
void waiter_in_setup(control_t *control, uint64_t step, double since);
void waiter_advance(control_t *control, watch_t *watch);
record_t waiter_record(control_t *control, uint64_t quote);

/* roll_call.c */
void roll_call_request(control_t *control);
void roll_call_receive(control_t *control, neighbour_t *from, const frame_t *frame);
void roll_call_advance(control_t *control, watch_t *watch);

#endif
