/* The survivors join a new control tree. Their old listeners are its wireup. */
#include "libcoll/control/canvass.h"
#include "libcoll/control/state.h"

#include <stdlib.h>

enum { MOST_JOINS = 16 };

/* All ranks of a proposal have just answered, so its join need not be patient. */
static const double JOIN_SECONDS = 1, JOIN_SECONDS_PER_RANK = 0.002;

typedef struct {
    wireup_t wireup;
    canvass_t canvass;
    candidacy_t *candidacy;
    control_t *made; /* by the last join that may have succeeded elsewhere */
} attempt_t;

static candidacy_t *candidacy_for(control_t *control, uint64_t group)
{
    candidacy_t *candidacy = control->candidacies;
    while (candidacy && candidacy->ballot->group != group)
        candidacy = candidacy->next;
    if (candidacy || !(candidacy = calloc(1, sizeof *candidacy + ballot_bytes(control->tree.size))))
        return candidacy;
    *candidacy = (candidacy_t){control->candidacies, NULL, (ballot_t *)(candidacy + 1)};
    candidacy->ballot->group = group;
    return control->candidacies = candidacy;
}

static void interrupt_stale_join(const candidacy_t *candidacy)
{
    if (candidacy && candidacy->joining &&
        candidacy->ballot->round != candidacy->ballot->proposal_round)
        verdict_own_failure(candidacy->joining, COLL_ERR_PEER, "the survivors have begun again");
}

void shrink_merge(control_t *control, ballot_t *mine, const ballot_t *theirs)
{
    ballot_merge(mine, theirs, control->tree.rank, control->tree.size);
    interrupt_stale_join(candidacy_for(control, mine->group));
}

void shrink_answer(control_t *control, channel_t *channel, const ballot_t *theirs)
{
    candidacy_t *candidacy = candidacy_for(control, theirs->group);
    if (!candidacy)
        return;
    ballot_t *mine = candidacy->ballot;
    if (theirs->verdict.finding.status)
        verdict_give(control, &theirs->verdict, NULL);
    /* It has finalized that communicator instead. */
    if (mine->stance == STANCE_NOT_YET && control->has_had_groups && !control->forming &&
        !control_find(control, mine->group))
        mine->stance = STANCE_OUT;
    shrink_merge(control, mine, theirs);
    channel_send(channel, MESSAGE_BALLOT, mine, ballot_bytes(control->tree.size));
}

void shrink_free(candidacy_t *candidacies)
{
    for (candidacy_t *next; candidacies; candidacies = next) {
        next = candidacies->next;
        free(candidacies);
    }
}

static coll_status_t offer_contact(wireup_t *wireup, const contact_t *mine)
{
    attempt_t *attempt = (attempt_t *)wireup;
    pthread_mutex_lock(&control_lock);
    attempt->candidacy->ballot->contact = *mine;
    attempt->candidacy->joining = attempt->made;
    interrupt_stale_join(attempt->candidacy);
    pthread_mutex_unlock(&control_lock);
    return COLL_OK;
}

static coll_status_t fetch_contact(wireup_t *wireup, int rank, contact_t *contact, double seconds)
{
    canvass_t *canvass = &((attempt_t *)wireup)->canvass;
    int old = -1;
    for (int passed = -1; passed < rank;)
        passed += ballot_has(canvass->ballot, canvass->ranks[++old]);
    pthread_mutex_lock(&control_lock);
    coll_status_t status = canvass_fetch(canvass, old, contact, clock_seconds() + seconds);
    pthread_mutex_unlock(&control_lock);
    return status == COLL_ERR_PEER ? error_set(status, "rank %d was lost during the shrink", old)
                                   : status;
}

/* Without the lock. If any rank completes the last gather, all have each other's contacts. */
static coll_status_t join_proposal(attempt_t *attempt, const settings_t *settings, int joins)
{
    const canvass_t *canvass = &attempt->canvass;
    wireup_t *wireup = &attempt->wireup;
    *wireup = (wireup_t){"shrink", .put = offer_contact, .get = fetch_contact, .hasty = true};
    for (int rank = 0; rank < canvass->size; rank++) {
        wireup->rank = rank == canvass->rank ? wireup->size : wireup->rank;
        wireup->size += ballot_has(canvass->ballot, canvass->ranks[rank]);
    }
    settings_t hasty = *settings;
    hasty.timeout = JOIN_SECONDS * (joins + 1) + JOIN_SECONDS_PER_RANK * wireup->size;
    control_close(attempt->made);
    attempt->made = NULL;
    coll_status_t status = control_create(&hasty, &attempt->made);
    if (status)
        return status;
    attempt->made->quiet = true;
    status = join_through(attempt->made, wireup);
    return status ? status : control_allgather(attempt->made, "", 0, &(char){0});
}

static coll_status_t explain_exclusion(const canvass_t *canvass)
{
    int ready = 0, silent = 0;
    for (int rank = 0; rank < canvass->size; rank++) {
        ready += canvass->seen[rank] == SEEN_READY;
        silent += canvass->seen[rank] == SEEN_SILENT;
    }
    if (canvass->shortage)
        return error_set(COLL_ERR_RESOURCE, "coll_shrink cannot call the other ranks: %s",
                         strerror(canvass->shortage));
    if (silent && silent >= ready)
        return error_set(
            COLL_ERR_PEER,
            "coll_shrink failed: rank %d is one of only %d that reach each other, while "
            "%d more may be going on without them. The failure was: %s",
            canvass->rank, ready, silent, canvass->ballot->verdict.text);
    return error_set(COLL_ERR_PEER,
                     "coll_shrink failed: rank %d is left out, because it was stopped, late or cut "
                     "off. The failure was: %s",
                     canvass->rank, canvass->ballot->verdict.text);
}

static coll_status_t agree_and_join(attempt_t *attempt, const settings_t *settings)
{
    ballot_t *ballot = attempt->candidacy->ballot;
    for (int joins = 0;; joins++) {
        canvass_agree(&attempt->canvass);
        if (ballot->stance != STANCE_JOINING)
            return ballot->stance == STANCE_DONE ? COLL_OK : explain_exclusion(&attempt->canvass);
        pthread_mutex_unlock(&control_lock);
        coll_status_t status = join_proposal(attempt, settings, joins);
        pthread_mutex_lock(&control_lock);
        attempt->candidacy->joining = NULL;
        bool own_fault = status == COLL_ERR_RESOURCE || status == COLL_ERR_CONFIG;
        if (!status || own_fault || joins == MOST_JOINS) {
            ballot->stance = status ? STANCE_OUT : STANCE_DONE;
            return status;
        }
        ballot->round += ballot->round == ballot->proposal_round;
        ballot->stance = STANCE_READY;
    }
}

static coll_status_t stand(attempt_t *attempt, const shrink_spec_t *spec, bool *survives)
{
    canvass_t *canvass = &attempt->canvass;
    control_t *control = canvass->control;
    const group_t *group = control_find(control, spec->group);
    ballot_t *ballot = canvass->ballot = attempt->candidacy->ballot;
    group = group ? group : &control->world;
    ballot->verdict = group->verdict;
    canvass->failed_at = group->failed_at;
    if (ballot->stance == STANCE_NOT_YET)
        ballot->stance = STANCE_READY;
    coll_status_t status = agree_and_join(attempt, spec->settings);
    canvass_reset(canvass);
    for (int rank = 0; !status && rank < spec->size; rank++)
        survives[rank] = ballot_has(ballot, spec->ranks[rank]);
    return status;
}

/* Other communicators of the old world must not wait for ranks that have been given up. */
static void fail_if_ranks_are_lost(control_t *control, const shrink_spec_t *spec,
                                   const bool *survives)
{
    for (int rank = 0; rank < spec->size && !control->world.status; rank++) {
        if (survives[rank])
            continue;
        verdict_t verdict = verdict_of(
            control, finding_of(COLL_ERR_PEER, CAUSE_LEFT_OUT, spec->ranks[rank], -1), NULL);
        verdict_give(control, &verdict, NULL);
    }
}

coll_status_t control_shrink(control_t *control, const shrink_spec_t *spec, bool *survives,
                             control_t **result)
{
    size_t size = (size_t)spec->size;
    attempt_t *attempt = calloc(1, sizeof *attempt + size * (sizeof(turn_t) + 1));
    if (!attempt)
        return error_set(COLL_ERR_RESOURCE, "out of memory for coll_shrink");
    double now = clock_seconds();
    turn_t *turns = (turn_t *)(attempt + 1);
    attempt->canvass = (canvass_t){control,
                                   NULL,
                                   spec->ranks,
                                   spec->size,
                                   spec->rank,
                                   now,
                                   now + spec->settings->timeout,
                                   .seen = (uint8_t *)(turns + size),
                                   .turns = turns};
    pthread_mutex_lock(&control_lock);
    attempt->candidacy = candidacy_for(control, spec->group);
    coll_status_t status = attempt->candidacy
                               ? stand(attempt, spec, survives)
                               : error_set(COLL_ERR_RESOURCE, "out of memory for coll_shrink");
    control_t *made = attempt->made, *unneeded = made;
    if (!status) {
        /* Ranks that were left out must find the old listener, or they would take this one for
         * dead. */
        made->settings.timeout = spec->settings->timeout;
        made->quiet = false;
        made->predecessor = control;
        unneeded = control->predecessor;
        control->predecessor = NULL;
        control->quiet = true;
        control->references++;
        fail_if_ranks_are_lost(control, spec, survives);
        *result = made;
    }
    pthread_mutex_unlock(&control_lock);
    control_close(unneeded);
    free(attempt);
    return status;
}
