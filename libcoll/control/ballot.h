/*
 * What two ranks tell each other while the survivors of a communicator agree. No I/O.
 *
 * The lowest rank that is ready proposes who goes on. A rank accepts one proposal in each round,
 * and a world forms only if all of its ranks join. Any two proposals have a rank in common, since
 * each needs a majority, so at most one succeeds. A join that fails begins the next round.
 */
#ifndef COLL_CONTROL_BALLOT_H
#define COLL_CONTROL_BALLOT_H

#include "libcoll/judge/finding.h"
#include "libcoll/socket/contact.h"

typedef enum {
    STANCE_NOT_YET, /* it has not called coll_shrink */
    STANCE_READY,
    STANCE_JOINING,
    STANCE_DONE,
    STANCE_OUT, /* it will not go on */
    STANCES
} stance_t;

/* Whether a caller puts the receiver out. */
typedef enum { DISMISS_NOT, DISMISS_UNLESS_READY, DISMISS_READY_TOO } dismissal_t;

typedef struct {
    uint64_t group;
    uint64_t proposal; /* identifies the last one that it accepted, or 0 */
    uint32_t round, proposal_round;
    uint32_t stance;
    uint32_t dismisses;
    contact_t contact; /* in the proposed world; without addresses until it listens */
    verdict_t verdict; /* the receiver may not have heard it */
    uint8_t members[]; /* of the proposal: a bit for each world rank */
} ballot_t;

static inline size_t ballot_bytes(int size)
{
    return sizeof(ballot_t) + divide_up((size_t)size, 8);
}

static inline bool ballot_has(const ballot_t *ballot, int rank)
{
    return ballot->members[rank / 8] >> rank % 8 & 1;
}

/* Both ends of a call do this with what the other has said. */
void ballot_merge(ballot_t *mine, const ballot_t *theirs, int rank, int size);

/* What a rank has found out about another, in the current round. */
typedef enum {
    SEEN_NOTHING,
    SEEN_PENDING, /* it answers, but is not ready */
    SEEN_READY,
    SEEN_SILENT, /* it may be going on beyond a cut */
    SEEN_GONE    /* it is dead, or stays out */
} seen_t;

/* Of the ranks that are not gone, the ready ones must be most, or half with the lowest. */
bool ballot_has_quorum(const uint8_t *seen, int count);

#endif
