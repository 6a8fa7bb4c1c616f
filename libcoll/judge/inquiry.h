/* The inquiry into one stalled call: judge_stalls.c finds whom to blame, and blame.c words it. */
#ifndef COLL_JUDGE_INQUIRY_H
#define COLL_JUDGE_INQUIRY_H

#include "libcoll/judge/judge.h"

typedef struct {
    const record_t *records;
    const member_t *members;
    int size;
    double timeout; /* of the call that is judged */
    int *needed_by; /* for each rank, a waiter that depends on it, at best a blocked one; or -1 */
    int *reached;   /* the ranks that the call depends on, itself first */
    int count;
    verdict_t *verdict;
} inquiry_t;

static inline bool answered(const record_t *record)
{
    return record->presence == PRESENCE_ANSWERED;
}

static inline bool waits(const record_t *record)
{
    return answered(record) && record->wait != WAIT_NONE;
}

static inline bool has_arrived(const record_t *record, const record_t *waiter)
{
    if (!answered(record))
        return false;
    if (waiter->wait == WAIT_GOODBYE)
        return record->leaving || record->wait == WAIT_GOODBYE;
    return (waiter->wait == WAIT_SETUP ? record->setups : record->started) >= waiter->number;
}

/* The kinds of rank that an inquiry looks for. */
typedef bool suspect_t(const void *inquiry, int rank);
suspect_t is_unresponsive, is_absent, is_hidden, is_starved;

/* Each begins the verdict. */
void blame_unresponsive(const inquiry_t *inquiry, int rank);
void blame_idle(const inquiry_t *inquiry, int rank);
void blame_starved(const inquiry_t *inquiry, int rank);
void blame_cut(const inquiry_t *inquiry, int witness);
void blame_deadlock(const inquiry_t *inquiry, int rank);
void blame_transport(const inquiry_t *inquiry);

/* Ends every verdict: which call has waited, and who had come. */
void blame_add_scene(const inquiry_t *inquiry);

#endif
