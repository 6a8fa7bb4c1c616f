/* This rank's part in the agreements on survivors, which it keeps answering for when they are over.
 */
#ifndef COLL_CONTROL_SHRINK_H
#define COLL_CONTROL_SHRINK_H

#include "libcoll/control/ballot.h"
#include "libcoll/control/control.h"

typedef struct candidacy {
    struct candidacy *next;
    control_t *joining; /* the control of the proposed world, while this rank joins it */
    ballot_t *ballot;
} candidacy_t;

/* ballot_merge, with what follows from it for the control. */
void shrink_merge(control_t *control, ballot_t *mine, const ballot_t *theirs);

/* Replies to a valid ballot that has come through the listener. */
void shrink_answer(control_t *control, channel_t *channel, const ballot_t *theirs);
void shrink_free(candidacy_t *candidacies);

#endif
