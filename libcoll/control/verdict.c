/* The first verdict floods the tree from where it was given, and stays. */
#include "libcoll/control/state.h"

#include <errno.h>

/* A rank that outlives a failure by this long has handled it, and ends for another reason. */
static const double LAST_WORDS_LIFE = 15;

/* The latest in this process, on any communicator. */
static verdict_t latest;
static double latest_at;

verdict_t verdict_shortly_before(double time)
{
    return time < latest_at + LAST_WORDS_LIFE ? latest : (verdict_t){0};
}

/*
 * The neighbours are told before this rank's own callers, who may exit at once. So are its
 * neighbours on other communicators, which would otherwise blame it for that exit.
 */
static void settle(control_t *control, int own_status, const verdict_t *verdict,
                   const neighbour_t *source)
{
    if (control->status || control->left)
        return;
    loop_tell(control, PARENT, source, MESSAGE_VERDICT, verdict, sizeof *verdict);
    for (control_t *other = all_controls; other; other = other->next)
        if (other != control && !other->status && !other->stopping && other->gather.entered)
            loop_tell(other, PARENT, NULL, MESSAGE_LAST_WORDS, verdict, sizeof *verdict);
    control->verdict = latest = *verdict;
    latest_at = clock_seconds();
    control->status = own_status;
    pthread_cond_broadcast(&control->changed);
}

void verdict_give(control_t *control, const verdict_t *verdict, const neighbour_t *source)
{
    settle(control, verdict->status, verdict, source);
}

void verdict_pass_on(const control_t *from, control_t *to)
{
    settle(to, from->status, &from->verdict, NULL);
}

void verdict_own_failure(control_t *control, coll_status_t status, const char *text)
{
    bool shared = status == COLL_ERR_ABORTED || status == COLL_ERR_MISMATCH;
    verdict_t verdict = {.status = shared ? (int)status : COLL_ERR_PEER};
    verdict_add_rank(&verdict, control->members, control->tree.rank);
    verdict_add(&verdict, ": %s", text);
    settle(control, status, &verdict, NULL);
}

void verdict_lost_neighbour(control_t *control, const neighbour_t *neighbour, int error)
{
    if (error == ENOMEM) {
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
        return;
    }
    bool closed = error == EPIPE || error == ECONNRESET;
    bool explained = closed && neighbour->last_words &&
                     clock_seconds() < neighbour->last_words_at + LAST_WORDS_LIFE;
    verdict_t verdict = {.status = closed ? COLL_ERR_PEER : COLL_ERR_TRANSPORT};
    if (explained)
        verdict_add(&verdict, "%s" THEN_HERE, neighbour->last_words->text);
    verdict_add_rank(&verdict, control->members, neighbour->rank);
    if (explained) {
        verdict_add(&verdict, " left this one.");
    } else if (closed) {
        verdict_add(&verdict, " has died, or exited without coll_finalize. See its output, and "
                              "whether it ran out of memory.");
    } else {
        verdict_add(&verdict, " cannot be reached from ");
        verdict_add_rank(&verdict, control->members, control->tree.rank);
        verdict_add(&verdict, " (%s): the link between them is cut, or a node has gone silent.",
                    strerror(error));
    }
    verdict_give(control, &verdict, neighbour);
}

void verdict_unreachable_parent(control_t *control)
{
    const dial_t *dial = &control->dial;
    char address[ADDRESS_TEXT_BYTES];
    contact_describe(&dial->contact, dial->address, address);
    control->parent_lost = true;
    pthread_cond_broadcast(&control->changed);
    if (is_shortage(dial->error)) {
        error_record("cannot call rank %d: %s", control->tree.parent, strerror(dial->error));
        verdict_own_failure(control, COLL_ERR_RESOURCE, coll_last_error());
        return;
    }
    bool gone = dial->error == ECONNREFUSED || dial->error == EKEYREJECTED;
    verdict_t verdict = {.status = gone ? COLL_ERR_PEER : COLL_ERR_WIREUP};
    verdict_add_rank(&verdict, control->members, control->tree.parent);
    if (gone)
        verdict_add(&verdict, " has died or given up while the ranks were joining: see its output. "
                              "If it still runs, it");
    verdict_add(&verdict, " cannot be reached from ");
    verdict_add_rank(&verdict, control->members, control->tree.rank);
    verdict_add(&verdict,
                " (%s: %s): the link between them is cut. Check the network and "
                "firewalls, or choose another network with --ddp-net or COLL_NET.",
                address, strerror(dial->error));
    verdict_give(control, &verdict, NULL);
}

const _Atomic int *control_verdict(const control_t *control)
{
    return &control->status;
}

const char *control_verdict_text(const control_t *control)
{
    return control->verdict.text;
}

void control_fail(control_t *control, coll_status_t status, const char *text)
{
    pthread_mutex_lock(&control_lock);
    if (control->members && !control->status)
        verdict_own_failure(control, status, text);
    if (!control->status) { /* before the join or after the goodbye, there is nobody to tell */
        verdict_add(&control->verdict, "%s", text);
        control->status = status;
    }
    pthread_mutex_unlock(&control_lock);
}
