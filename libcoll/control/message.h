/* What neighbours in the control tree say to each other. No I/O. */
#ifndef COLL_CONTROL_MESSAGE_H
#define COLL_CONTROL_MESSAGE_H

#include "libcoll/judge/history.h"
#include "libcoll/judge/judge.h"
#include "libcoll/socket/channel.h"

enum { GATHER_BYTES = 256, ADDRESS_BYTES = 1 << 20, MOST_WANTED = 256 };

typedef enum {
    MESSAGE_JOIN,       /* up, first: join_t */
    MESSAGE_GATHER,     /* up: a set-up record for each rank of the subtree */
    MESSAGE_TABLE,      /* down: those of all ranks */
    MESSAGE_WANT,       /* towards the owner: a uint32_t, the rank whose address is wanted */
    MESSAGE_ENTRY,      /* back: entry_t */
    MESSAGE_STALLED,    /* up: the uint64_t ids of groups that need a roll call */
    MESSAGE_HEARD,      /* down: confirms that */
    MESSAGE_ROLL_CALL,  /* down: question_t */
    MESSAGE_REPORT,     /* up: report_t */
    MESSAGE_VERDICT,    /* to all: verdict_t */
    MESSAGE_LAST_WORDS, /* to neighbours: the verdict_t of one of the sender's communicators */
    MESSAGE_GOODBYE,    /* up: the subtree has said goodbye; down: all have */
    MESSAGE_BALLOT,     /* to any listener, and back: ballot_t */
    MESSAGE_KINDS
} message_t;

typedef struct {
    int32_t rank, size;
    member_t member;
} join_t;

typedef struct {
    uint64_t group;
    uint64_t quote; /* the collective whose signature to give, or 0 */
    uint64_t other; /* a second group, or 0 */
} question_t;

typedef struct {
    history_t history;
    verdict_t earlier;  /* of another communicator, if a rank finalizes this one because of it */
    record_t records[]; /* of the subtree */
} report_t;

typedef struct {
    uint32_t rank, unused;
    unsigned char value[];
} entry_t;

/* The longest message among `size` ranks. */
size_t message_limit(int size);

/*
 * Whether a neighbour may send this, and all of it is safe to use. `ranks` is the size of the
 * sender's subtree, or 0 if it is the parent.
 */
bool message_valid(const frame_t *frame, int size, int ranks);

#endif
