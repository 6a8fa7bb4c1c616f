/* The first verdict on a group floods the tree from where it was given, and stays. */
#ifndef COLL_CONTROL_VERDICT_H
#define COLL_CONTROL_VERDICT_H

#include "libcoll/control/control.h"
#include "libcoll/control/neighbours.h"

enum { RECENT_VERDICTS = 16 };

typedef struct {
    _Atomic unsigned count;
    /* A member may fail a split before another has returned from making it. */
    verdict_t recent[RECENT_VERDICTS];
    unsigned next;
    bool timed_out; /* some communicator has */
} verdicts_t;

/* `source` has told us, and is not told back; it may be NULL. */
void verdict_give(control_t *control, const verdict_t *verdict, const neighbour_t *source);

/* Words a finding that needed no roll call. */
verdict_t verdict_of(const control_t *control, finding_t finding, const char *detail);

void verdict_own_failure(control_t *control, coll_status_t status, const char *text);
void verdict_lost_neighbour(control_t *control, const neighbour_t *neighbour, int error);
void verdict_unreachable_parent(control_t *control);

/* A verdict on any communicator of this process that would explain why it leaves at `time`. */
verdict_t verdict_shortly_before(double time);

#endif
