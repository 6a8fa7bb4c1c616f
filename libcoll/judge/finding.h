/* What went wrong and who is at fault, as data. Ranks are those of the world. */
#ifndef COLL_JUDGE_FINDING_H
#define COLL_JUDGE_FINDING_H

#include "libcoll/base/error.h"

#include <stdint.h>

typedef enum {
    CAUSE_NONE,
    CAUSE_OWN,        /* the culprit reports a failure of its own, or aborts */
    CAUSE_DIED,       /* its sockets have closed */
    CAUSE_LEFT,       /* it has closed its last communicator after a failure */
    CAUSE_LEFT_OUT,   /* of a shrink */
    CAUSE_NOT_JOINED, /* it has never connected */
    CAUSE_REFUSES,    /* it refuses the witness's first call */
    CAUSE_STOPPED,    /* its kernel answers, but the process does not */
    CAUSE_SILENT,     /* not even its kernel answers the witness */
    CAUSE_CUT,        /* it runs, but the witness cannot reach it */
    CAUSE_UCX,        /* the witness's UCX has lost it */
    CAUSE_NO_DATA,    /* all have arrived, and nothing moves between it and the witness */
    CAUSE_STARVED,    /* it is out of descriptors */
    CAUSE_ABSENT,     /* the witness waits for it, and it is in its own code */
    CAUSE_BUSY,       /* the same, but it goes on with other calls */
    CAUSE_ELSEWHERE,  /* the same, but it waits on another communicator */
    CAUSE_CROSSED,    /* and there it waits for the witness */
    CAUSE_DEADLOCK,   /* its send or receive has no other half at the witness */
    CAUSE_BACKLOG,    /* the same, for a send that flow control holds back */
    CAUSE_MISMATCH,   /* its collective differs from the witness's */
    CAUSE_SETTINGS,   /* its settings do */
    CAUSES
} cause_t;

enum { RANK_RUNS = 128 };

/* Runs of consecutive ranks, in order. What does not fit is left out. */
typedef struct {
    uint32_t count;
    struct {
        uint16_t first, last;
    } runs[RANK_RUNS];
} rank_set_t;

/* A rank is -1 where there is none. */
typedef struct {
    uint64_t group;  /* the communicator that fails, or 0 for the whole world */
    uint64_t number; /* of the collective in which ranks disagree */
    int32_t status, cause;
    int32_t culprit, witness;
    int32_t waiter;   /* whose call has passed its deadline */
    rank_set_t alike; /* the ranks that are at fault as the culprit is */
} finding_t;

/* A finding and its words, as it travels between ranks. */
typedef struct {
    finding_t finding;
    char text[ERROR_TEXT_BYTES];
} verdict_t;

static inline finding_t finding_of(coll_status_t status, cause_t cause, int culprit, int witness)
{
    return (finding_t){0, 0, status, cause, culprit, witness, .waiter = -1};
}

/* Ranks must come in rising order. */
static inline void rank_set_add(rank_set_t *set, int rank)
{
    if (set->count == 0 || set->runs[set->count - 1].last + 1 != rank) {
        if (set->count == RANK_RUNS)
            return;
        set->runs[set->count++].first = (uint16_t)rank;
    }
    set->runs[set->count - 1].last = (uint16_t)rank;
}

static inline bool finding_blames(const finding_t *finding, int rank)
{
    bool blamed = rank == finding->culprit;
    for (uint32_t i = 0; i < finding->alike.count; i++)
        blamed |= rank >= finding->alike.runs[i].first && rank <= finding->alike.runs[i].last;
    return blamed;
}

static inline bool finding_is_cut(const finding_t *finding)
{
    return finding->cause >= CAUSE_SILENT && finding->cause <= CAUSE_NO_DATA;
}

#endif
