#include "libcoll/control/ballot.h"

#include <string.h>

static void hear_proposal(ballot_t *mine, const ballot_t *theirs, int rank, int size)
{
    if (!ballot_has(theirs, rank)) {
        mine->stance = STANCE_OUT;
    } else if (mine->stance == STANCE_READY) {
        mine->stance = STANCE_JOINING;
        mine->proposal = theirs->proposal;
        mine->proposal_round = mine->round;
        mine->contact = (contact_t){0};
        memcpy(mine->members, theirs->members, ballot_bytes(size) - sizeof *mine);
    }
}

void ballot_merge(ballot_t *mine, const ballot_t *theirs, int rank, int size)
{
    if (mine->stance >= STANCE_DONE)
        return;
    if (theirs->round > mine->round)
        mine->round = theirs->round;
    if (mine->stance == STANCE_JOINING)
        return;
    if (theirs->stance == STANCE_DONE) /* A join may fail on one rank as it ends on another. */
        mine->stance = theirs->proposal == mine->proposal ? STANCE_DONE : STANCE_OUT;
    else if (theirs->stance == STANCE_JOINING && theirs->proposal_round == mine->round)
        hear_proposal(mine, theirs, rank, size);
    else if (theirs->dismisses == DISMISS_READY_TOO ||
             (theirs->dismisses && mine->stance == STANCE_NOT_YET))
        mine->stance = STANCE_OUT;
}

bool ballot_has_quorum(const uint8_t *seen, int count)
{
    int lead = 0, lowest = -1;
    for (int i = 0; i < count; i++) {
        if (seen[i] == SEEN_GONE)
            continue;
        lead += seen[i] == SEEN_READY ? 1 : -1;
        lowest = lowest < 0 ? i : lowest;
    }
    return lead > 0 || (lead == 0 && lowest >= 0 && seen[lowest] == SEEN_READY);
}
