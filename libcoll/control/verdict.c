#include "libcoll/control/state.h"
#include "libcoll/judge/words.h"

#include <errno.h>
#include <stdio.h>

/* A rank that outlives a failure by this long has handled it, and ends for another reason. */
static const double LAST_WORDS_LIFE = 15;

static verdict_t latest;
static double latest_at;

verdict_t verdict_shortly_before(double time)
{
    return time < latest_at + LAST_WORDS_LIFE ? latest : (verdict_t){0};
}

static void mark(control_t *control, group_t *group, int status, const verdict_t *verdict)
{
    if (group->status)
        return;
    group->verdict = *verdict;
    group->failed_at = clock_seconds();
    group->status = status;
    control->verdicts.count++;
}

static const verdict_t *find_recent(const verdicts_t *verdicts, uint64_t id)
{
    for (int i = 0; id && i < RECENT_VERDICTS; i++)
        if (verdicts->recent[i].finding.group == id)
            return &verdicts->recent[i];
    return NULL;
}

/* Neighbours in worlds that go on would otherwise blame this rank, should it exit now. */
static void leave_last_words(const control_t *control, const verdict_t *verdict)
{
    /* Another world numbers its ranks differently. */
    verdict_t words = *verdict;
    words.finding = finding_of(verdict->finding.status, CAUSE_OWN, -1, -1);
    for (control_t *other = all_controls; other; other = other->next)
        if ((verdict->finding.group || other != control) && !other->world.status &&
            !other->stopping && other->gather.entered)
            neighbours_tell(&other->neighbours, PARENT, NULL, MESSAGE_LAST_WORDS, &words,
                            sizeof words);
    latest = *verdict;
    latest_at = clock_seconds();
}

/* The neighbours are told before this rank's own callers, who may exit at once. */
static void settle(control_t *control, int own_status, const verdict_t *verdict,
                   const neighbour_t *source)
{
    verdicts_t *verdicts = &control->verdicts;
    uint64_t id = verdict->finding.group;
    group_t *group = control_find(control, id);
    if (control->world.status || control->left || find_recent(verdicts, id))
        return;
    neighbours_tell(&control->neighbours, PARENT, source, MESSAGE_VERDICT, verdict,
                    sizeof *verdict);
    if (id)
        verdicts->recent[verdicts->next++ % RECENT_VERDICTS] = *verdict;
    verdicts->timed_out |= verdict->finding.status == COLL_ERR_TIMEOUT;
    if (!group || group->status)
        return;
    if (!control->quiet)
        leave_last_words(control, verdict);
    /* The world comes last in the list, so whoever sees its status sees the others'. */
    for (group_t *each = LIST_FIRST(&control->groups); each; each = LIST_NEXT(each, entry))
        if (!id || each == group)
            mark(control, each, own_status, verdict);
    pthread_cond_broadcast(&control->changed);
}

void verdict_give(control_t *control, const verdict_t *verdict, const neighbour_t *source)
{
    settle(control, verdict->finding.status, verdict, source);
}

verdict_t verdict_of(const control_t *control, finding_t finding, const char *detail)
{
    return words_for(&finding, &(roll_t){control->tree.size, .members = control->members}, detail);
}

static void fail(control_t *control, const group_t *group, coll_status_t status, const char *text)
{
    bool shared = status == COLL_ERR_ABORTED || status == COLL_ERR_MISMATCH;
    finding_t finding =
        finding_of(shared ? status : COLL_ERR_PEER, CAUSE_OWN, control->tree.rank, -1);
    finding.group = group->id;
    verdict_t verdict =
        group->split
            ? words_for_member(&finding, &(roll_t){.members = control->members}, group->rank, text)
            : verdict_of(control, finding, text);
    settle(control, status, &verdict, NULL);
}

void verdict_own_failure(control_t *control, coll_status_t status, const char *text)
{
    fail(control, &control->world, status, text);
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
    finding_t finding = finding_of(closed ? COLL_ERR_PEER : COLL_ERR_TRANSPORT,
                                   explained ? CAUSE_LEFT
                                   : closed  ? CAUSE_DIED
                                             : CAUSE_SILENT,
                                   neighbour->rank, control->tree.rank);
    verdict_t verdict = verdict_of(control, finding, strerror(error));
    if (explained)
        words_add_earlier(&verdict, neighbour->last_words->text);
    verdict_give(control, &verdict, neighbour);
}

void verdict_unreachable_parent(control_t *control)
{
    const dial_t *dial = &control->joining.dial;
    char address[ADDRESS_TEXT_BYTES], detail[256];
    contact_describe(&dial->contact, dial->address, address);
    control->joining.parent_lost = true;
    pthread_cond_broadcast(&control->changed);
    if (is_shortage(dial->error)) {
        snprintf(detail, sizeof detail, "cannot call rank %d: %s", control->tree.parent,
                 strerror(dial->error));
        verdict_own_failure(control, COLL_ERR_RESOURCE, detail);
        return;
    }
    bool gone = dial->error == ECONNREFUSED || dial->error == EKEYREJECTED;
    snprintf(detail, sizeof detail, "%s: %s", address, strerror(dial->error));
    finding_t finding =
        finding_of(gone ? COLL_ERR_PEER : COLL_ERR_WIREUP, gone ? CAUSE_REFUSES : CAUSE_CUT,
                   control->tree.parent, control->tree.rank);
    verdict_t verdict = verdict_of(control, finding, detail);
    verdict_give(control, &verdict, NULL);
}

const _Atomic unsigned *control_verdicts(const control_t *control)
{
    return &control->verdicts.count;
}

void control_add(control_t *control, group_t *group)
{
    group->waiter.sampled_at = group->waiter.moved_at = clock_seconds();
    pthread_mutex_lock(&control_lock);
    LIST_INSERT_HEAD(&control->groups, group, entry);
    control->has_had_groups = true;
    const verdict_t *verdict = find_recent(&control->verdicts, group->id);
    if (verdict)
        mark(control, group, verdict->finding.status, verdict);
    if (control->world.status)
        mark(control, group, control->world.status, &control->world.verdict);
    pthread_mutex_unlock(&control_lock);
}

void control_remove(group_t *group)
{
    pthread_mutex_lock(&control_lock);
    LIST_REMOVE(group, entry);
    pthread_mutex_unlock(&control_lock);
}

void control_count_forming(control_t *control, int change)
{
    pthread_mutex_lock(&control_lock);
    control->forming += change;
    pthread_mutex_unlock(&control_lock);
}

void control_fail(control_t *control, group_t *group, coll_status_t status, const char *text)
{
    pthread_mutex_lock(&control_lock);
    if (!group || !group->status)
        fail(control, group ? group : &control->world, status, text);
    pthread_mutex_unlock(&control_lock);
}

static void fail_world_after(control_t *control, const group_t *group, cause_t cause,
                             const char *detail)
{
    pthread_mutex_lock(&control_lock);
    verdict_t verdict =
        verdict_of(control, finding_of(COLL_ERR_PEER, cause, control->tree.rank, -1), detail);
    words_add_earlier(&verdict, group->verdict.text);
    verdict_give(control, &verdict, NULL);
    pthread_mutex_unlock(&control_lock);
}

void control_desert(control_t *control, const group_t *group)
{
    fail_world_after(control, group, CAUSE_LEFT, NULL);
}

void control_spread(control_t *control, const group_t *group)
{
    fail_world_after(control, group, CAUSE_OWN,
                     "could withdraw its data only by closing all connections.");
}
