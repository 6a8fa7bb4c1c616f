/* Turns the answers to a roll call into a verdict, and words it. No I/O. */
#ifndef COLL_JUDGE_JUDGE_H
#define COLL_JUDGE_JUDGE_H

#include "libcoll/base/error.h"
#include "libcoll/base/settings.h"
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"

typedef struct {
    int32_t status;
    char text[ERROR_TEXT_BYTES];
} verdict_t;

/* What every rank knows of every other, once they have joined. */
typedef struct {
    char host[HOST_BYTES]; /* empty until known */
    int32_t pid;
    int32_t world_rank; /* in a split; otherwise -1 */
    uint64_t settings;  /* a hash */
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
    WAIT_SETUP, /* in coll_init or coll_split */
    WAIT_COLLECTIVE,
    WAIT_MESSAGE,
    WAIT_GOODBYE,
    WAIT_KINDS
} wait_t;

/* One rank's answer to a roll call. Ranks are -1 where there is none. */
typedef struct {
    uint64_t setups, started, completed; /* how far it has come */
    uint64_t number;                     /* of the set-up step or collective that it waits in */
    signature_t waiting;                 /* the call that it waits in */
    signature_t quoted;                  /* the call that the roll call asked about */
    double idle;                         /* seconds without progress, or without an answer */
    double timeout;
    int32_t tag;
    int32_t awaited;     /* the rank that it expects data from, or has data for */
    int32_t unreachable; /* such a rank, if it cannot be called either */
    int32_t witness;     /* who got no answer from it; if it is hidden, the rank that hides it */
    uint8_t presence, wait;
    uint8_t has_quote, leaving;
    uint8_t lost_link;  /* its transport has failed */
    uint8_t elsewhere;  /* it waits on another communicator */
    uint8_t starved;    /* it lacks the descriptors for another connection */
    uint8_t background; /* only the progress thread waits; the program is not blocked */
} record_t;

typedef struct {
    int size;
    const member_t *members;
    const record_t *records;
} roll_t;

/* Words the disagreement at collective `number`, which the records quote. */
void judge_mismatch(const roll_t *roll, uint64_t number, verdict_t *verdict);

/* Leaves the status COLL_OK if all may go on waiting. `scratch` has room for 2 * size. */
void judge_stalls(const roll_t *roll, int *scratch, verdict_t *verdict);

/* Words how `settings`, each rank's NAME=VALUE words, differ. */
void judge_settings(const member_t *members, int size, const char (*settings)[SETTING_BYTES],
                    verdict_t *verdict);

/* Appends to the text, and cuts what does not fit. */
void verdict_add(verdict_t *verdict, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Appends "rank 2 (n2)", or for a split "rank 1 (n2, world rank 2)". */
void verdict_add_rank(verdict_t *verdict, const member_t *members, int rank);

/* Appends the ranks that `chosen` accepts, such as "0-2,5", and shortens a long list. */
void verdict_add_ranks(verdict_t *verdict, int size, bool (*chosen)(const void *, int),
                       const void *context);

#endif
