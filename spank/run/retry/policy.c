#include "spank/run/retry/policy.h"

#include "spank/base/clock.h"

#include <errno.h>
#include <string.h>
#include <sysexits.h>

enum {
    USAGE_WITHIN = 120 * SECOND, /* a large framework may be imported before flags are read */
    JITTER = 2 * SECOND,
};

/* Status 2 is that of most flag parsers, and slurmstepd's for a program that is not there. Once an
 * attempt has got past them, the command line is sound. */
static bool is_usage_error(const struct history *history, const struct evidence *evidence)
{
    uint32_t code = evidence->outcome.culprit_code;
    return !history->restarts && evidence->outcome.cause == CAUSE_FAILURE &&
           evidence->lifetime < USAGE_WITHIN &&
           (code == 2 || code == EX_USAGE || code == 126 || code == 127 ||
            (code == EACCES && evidence->cannot_execute));
}

static bool may_be_bug(const struct evidence *evidence)
{
    return evidence->outcome.cause != CAUSE_LOST_NODE && !evidence->outcome.is_inflicted &&
           evidence->lifetime < SOON;
}

static bool is_about_as_long(uint32_t one, uint32_t other)
{
    uint32_t shorter = one < other ? one : other, gap = one + other - 2 * shorter;
    return gap <= JITTER || gap <= shorter;
}

/* A crash leaves no source line. Its place is the rank and the time since the start, since a
 * program that resumes from one checkpoint meets its bug as late each time. */
static bool is_same_failure(const struct evidence *one, const struct evidence *other)
{
    const struct outcome *a = &one->outcome, *b = &other->outcome;
    return a->cause == b->cause && a->culprit_code == b->culprit_code &&
           strcmp(a->place, b->place) == 0 &&
           (a->rank == b->rank || (a->is_widespread && b->is_widespread)) &&
           is_about_as_long(one->lifetime, other->lifetime);
}

static void remember(struct history *history, const struct evidence *evidence)
{
    const struct outcome *outcome = &evidence->outcome;
    bool repeats =
        history->repeats && may_be_bug(evidence) && is_same_failure(&history->last, evidence);
    history->has_moved =
        repeats && (history->has_moved || strcmp(history->last.outcome.node, outcome->node) != 0 ||
                    (outcome->is_widespread && history->last.outcome.is_widespread));
    history->repeats = repeats ? history->repeats + 1 : may_be_bug(evidence);
    history->last = *evidence;
}

enum decision policy_decide(struct history *history, const struct evidence *evidence)
{
    uint32_t cause = evidence->outcome.cause;
    /* An srun that aborts its step may return 0. */
    if (!evidence->status && (!evidence->is_called_off || cause == CAUSE_NONE))
        return DECISION_DONE;
    if (evidence->is_called_off || cause == CAUSE_SIGNAL)
        return DECISION_CANCELLED;
    if (cause == CAUSE_NONE)
        return DECISION_NO_EVIDENCE;
    if (cause == CAUSE_USAGE || is_usage_error(history, evidence))
        return DECISION_USAGE;
    remember(history, evidence);
    if (history->repeats >= LOOP_LENGTH && history->has_moved)
        return DECISION_LOOP;
    return history->restarts < history->limit ? DECISION_RESTART : DECISION_NO_RESTARTS;
}
