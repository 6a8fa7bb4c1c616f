/*
 * Calls the other members of a failed communicator, whose listeners outlive the verdict, and
 * exchanges ballots with them. Ranks here are the communicator's. The lock is held, but for sleeps.
 */
#ifndef COLL_CONTROL_CANVASS_H
#define COLL_CONTROL_CANVASS_H

#include "libcoll/control/ballot.h"
#include "libcoll/control/control.h"
#include "libcoll/socket/dial.h"

enum { CANVASS_CALLS = WATCH_CAPACITY / CONTACT_ADDRESSES };

typedef struct {
    bool active;
    dismissal_t dismisses;
    bool connected; /* the host has answered, if not the rank */
    int rank;
    dial_t dial;
    channel_t channel;
} ballot_call_t;

typedef struct {
    double due;   /* when to call it next */
    double since; /* when the first call began that it has not answered, or 0 */
    bool being_called;
} turn_t;

typedef struct {
    control_t *control;
    ballot_t *ballot;
    const int *ranks; /* in the old world */
    int size, rank;
    double began_at, deadline; /* ranks that are not ready by then are left out */
    double failed_at;
    uint32_t round; /* that `seen` is about */
    uint8_t *seen;
    turn_t *turns;
    bool outnumbered;
    int shortage;      /* an errno, if this rank cannot call */
    contact_t offered; /* by the last rank that answered with this rank's proposal */
    ballot_call_t calls[CANVASS_CALLS];
} canvass_t;

/* Forgets all answers. */
void canvass_reset(canvass_t *canvass);

/* Returns once this rank is no longer ready: it has a proposal to join, or is done, or out. */
void canvass_agree(canvass_t *canvass);

/* Asks one rank of the proposal for its new contact. COLL_ERR_TIMEOUT means "not yet". */
coll_status_t canvass_fetch(canvass_t *canvass, int rank, contact_t *contact, double until);

#endif
