/* This rank's own stalls: when it asks for a roll call, and what it answers to one. */
#ifndef COLL_CONTROL_WAITER_H
#define COLL_CONTROL_WAITER_H

#include "libcoll/control/control.h"
#include "libcoll/control/message.h"
#include "libcoll/socket/dial.h"

/* A call to the peers of a long stall, to see whether the network between us works. */
typedef struct {
    uint64_t group;
    double since; /* with the group, identifies the stall */
    int step;     /* 0 for the receive's peer, 1 for the send's */
    int peer;     /* the one being called, or that could not be; else -1 */
    double called_at;
    dial_t dial;
} probe_t;

/* A failure of the transport, which waits for the death or verdict that would explain it. */
typedef struct {
    double at; /* or 0 */
    verdict_t verdict;
} loss_t;

void waiter_in_setup(control_t *control, uint64_t step, double since);
void waiter_advance(control_t *control, watch_t *watch);
record_t waiter_record(control_t *control, const question_t *question);

#endif
