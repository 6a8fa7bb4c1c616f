/* What the control knows of one communicator. It lies in the communicator's own memory. */
#ifndef COLL_CONTROL_GROUP_H
#define COLL_CONTROL_GROUP_H

#include "libcoll/base/call_log.h"
#include "libcoll/judge/finding.h"
#include "libcoll/judge/roll.h"

#include <sys/queue.h>

typedef struct {
    waiting_t wait;
    double since;             /* clock_seconds() of the call's last progress */
    double timeout;           /* this rank's current limit */
    int send_peer, recv_peer; /* world ranks that a message is pending to and from, or -1 */
} stall_t;

/* The control's own notes on the stall that was last reported. */
typedef struct {
    stall_t stall;
    double reported_at;
    double suspended; /* seconds of the stall in which this process did not run */
    uint64_t mark;    /* what must stay the same for the report to hold */
    double asked_at;  /* the last roll call, or request for one */
    uint64_t sampled; /* the sum of the call log's counters at the last roll call */
    double sampled_at, moved_at;
    bool probed; /* the stall's peers have answered a call */
} waiter_t;

typedef struct group {
    uint64_t id; /* equal on all members; 0 stands for the world itself */
    int rank;    /* this process's */
    bool split;
    _Atomic int status;       /* COLL_OK, and then the first verdict's for good */
    _Atomic uint64_t resumed; /* the engine counts here when a reported wait moves on */
    LIST_ENTRY(group) entry;
    waiter_t waiter;
    double failed_at;
    verdict_t verdict; /* valid once there is a status */
    call_log_t log;
} group_t;

static inline uint64_t group_moves(const group_t *group)
{
    const call_log_t *log = &group->log;
    return log->started + log->completed + log->collective_moves + log->message_moves;
}

#endif
