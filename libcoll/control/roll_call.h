/*
 * A stalled rank's request climbs the tree, merging with others. The root then collects a record
 * of every rank and judges, one communicator after another. Where a parent does not answer, its
 * child does so for its own subtree. A channel carries one question at a time, so a stopped rank's
 * socket never fills.
 */
#ifndef COLL_CONTROL_ROLL_CALL_H
#define COLL_CONTROL_ROLL_CALL_H

#include "libcoll/control/control.h"
#include "libcoll/control/neighbours.h"

typedef struct {
    report_t *report; /* while one is open */
    question_t question;
    bool for_parent; /* else this rank judges it */
    double opened_at;
    double listened_at;           /* when the thread last looked for answers */
    uint64_t wanted[MOST_WANTED]; /* the groups that are next, oldest first */
    int wanted_count;
} roll_call_t;

void roll_call_request(roll_call_t *roll, uint64_t group);
void roll_call_receive(control_t *control, neighbour_t *from, const frame_t *frame);
void roll_call_advance(control_t *control, watch_t *watch);

#endif
