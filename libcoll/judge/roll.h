/* The answers to a roll call, which asks every rank of the world about one communicator. */
#ifndef COLL_JUDGE_ROLL_H
#define COLL_JUDGE_ROLL_H

#include "libcoll/base/settings.h"
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"

/* What every rank knows of every other, once they have joined. */
typedef struct {
    char host[HOST_BYTES]; /* empty until known */
    int32_t pid, unused;
    uint64_t settings; /* a hash */
    uint64_t random;
} member_t;

typedef enum {
    PRESENCE_HIDDEN,   /* behind a rank that did not answer */
    PRESENCE_ANSWERED, /* only then is the rest of the record filled in */
    PRESENCE_MISSING,  /* has never connected */
    PRESENCE_STOPPED,  /* its kernel answers, but the process does not */
    PRESENCE_SILENT,   /* not even its kernel answers */
    PRESENCE_KINDS
} presence_t;

typedef enum {
    WAIT_NONE,
    WAIT_SETUP, /* in coll_init or coll_shrink */
    WAIT_COLLECTIVE,
    WAIT_MESSAGE,
    WAIT_GOODBYE,
    WAIT_KINDS
} wait_kind_t;

/* A call that holds a rank up. */
typedef struct {
    uint64_t group;
    uint64_t number; /* of the set-up step or collective */
    signature_t call;
    int32_t peer, tag; /* of a message; the peer is a world rank, or -1 for any */
    uint8_t kind;
    uint8_t background; /* no thread of the program waits for it */
    uint8_t bypassed;   /* other threads go on with calls on the same communicator */
    uint8_t throttled;  /* a send that would have left at once, but for flow control */
} waiting_t;

/* One rank's answer. Ranks are those of the world, and -1 where there is none. */
typedef struct {
    uint64_t setups, started, completed; /* how far it has come */
    uint64_t other_started; /* the same on the second communicator asked about, if it is a member */
    waiting_t wait;
    waiting_t elsewhere; /* on another communicator */
    signature_t quoted;  /* the call that the roll call asked about */
    double idle;         /* seconds without progress, or without an answer */
    double timeout;
    int32_t rank;        /* in the communicator, or -1 if it is no member */
    int32_t awaited;     /* the rank that it expects data from, or has data for */
    int32_t unreachable; /* such a rank, if it cannot be called either */
    int32_t witness;     /* who got no answer from it; if it is hidden, the rank that hides it */
    uint8_t presence;
    uint8_t split; /* the communicator is one */
    uint8_t has_quote, leaving;
    uint8_t lost_transport;
    uint8_t wary;    /* a communicator of this world has timed out before */
    uint8_t starved; /* it lacks the descriptors for another connection */
    uint8_t absent;  /* set by the judge */
} record_t;

typedef struct {
    int size;
    const member_t *members;
    record_t *records;                     /* NULL where no roll call was needed */
    int *scratch;                          /* with records: room for 2 * size */
    uint64_t group, other;                 /* the communicators asked about */
    const char (*settings)[SETTING_BYTES]; /* where they differ: each rank's NAME=VALUE words */
} roll_t;

static inline bool answered(const record_t *record)
{
    return record->presence == PRESENCE_ANSWERED;
}

static inline bool waits(const record_t *record)
{
    return answered(record) && record->wait.kind != WAIT_NONE;
}

static inline bool has_arrived(const record_t *record, const record_t *waiter)
{
    if (!answered(record))
        return false;
    if (waiter->wait.kind == WAIT_GOODBYE)
        return record->leaving || record->wait.kind == WAIT_GOODBYE;
    return (waiter->wait.kind == WAIT_SETUP ? record->setups : record->started) >=
           waiter->wait.number;
}

/* A shorter silence may be a busy processor. */
static inline bool is_unresponsive(const record_t *record)
{
    return record->presence > PRESENCE_ANSWERED && record->idle >= 0.75;
}

#endif
