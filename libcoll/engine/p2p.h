/*
 * coll_send and coll_recv, for all communicators of a world. Each message begins with an envelope,
 * and the receiver matches those itself, so that it knows what it holds.
 *
 * A short message follows its envelope at once, if it fits the sender's credit with that peer. Any
 * other is only offered, and its data goes straight to the receive that accepts it.
 */
#ifndef COLL_ENGINE_P2P_H
#define COLL_ENGINE_P2P_H

#include "libcoll/engine/mailbox.h"
#include "libcoll/engine/stream.h"

/* The most that a rank holds for receives it has yet to make. docs/library.md states these. */
#define PEER_BACKLOG_BYTES (4 * MIB)
#define TOTAL_BACKLOG_BYTES (64 * MIB)
enum { MOST_OFFERS = 1 << 18 };

typedef struct engine engine_t;

typedef enum {
    ENVELOPE_WHOLE, /* with the data in the same packet */
    ENVELOPE_EAGER, /* its stream follows */
    ENVELOPE_OFFER,
    ENVELOPE_ACCEPT,
    ENVELOPE_CREDIT
} envelope_kind_t;

typedef struct {
    uint64_t group, number, count;
    uint32_t credit;   /* returned by any envelope */
    int32_t sender;    /* in the world */
    int32_t rank, tag; /* in the communicator */
    uint32_t kind, dtype;
} envelope_t;

/* What a completed transfer wakes: a request, or a message that no receive has matched yet. */
typedef struct task {
    TAILQ_ENTRY(task) entry;
    bool ready, is_arrival;
} task_t;

typedef enum {
    MESSAGE_IDLE,   /* in no list: it waits for an arrival's data, or for its verdict */
    MESSAGE_LISTED, /* in `waiting`: a receive for its envelope, a send for the acceptance */
    MESSAGE_QUEUED, /* in its peer's outbox */
    MESSAGE_UNDER_WAY
} message_state_t;

typedef struct arrival arrival_t;

/* The part of a request that only sends and receives use. */
typedef struct {
    task_t task;
    mail_t mail;
    message_state_t state;
    int peer; /* in the world; -1 while any will do */
    bool throttled;
    arrival_t *arrival; /* matched, with data still to come */
    envelope_t envelope;
    transfer_t envelope_transfer;
    stream_t stream;
} message_part_t;

typedef struct peer {
    struct mail_list outbox; /* requests with an envelope to send, until there is a connection */
    LIST_ENTRY(peer) entry;
    bool unserved;
    int rank;
    size_t spent; /* of this rank's credit there */
    size_t owed;  /* to it, for messages that have been received */
    envelope_t credit;
    transfer_t credit_transfer;
} peer_t;

typedef struct {
    size_t pending;   /* requests, and arrivals whose data is under way */
    size_t absorbing; /* those arrivals */
    size_t offers, spare_count;
    size_t window, chunk_bytes;
    int rank, size;
    bool has_strays;
    peer_t **peers; /* by rank; each made on first use */
    LIST_HEAD(, peer) unserved;
    TAILQ_HEAD(, task) ready;
    LIST_HEAD(, arrival) arrivals, spares;
    mailbox_t waiting, arrived;
} p2p_t;

/* The next p2p_advance will look at the task. */
static inline void p2p_wake(p2p_t *p2p, task_t *task)
{
    if (!task->ready)
        TAILQ_INSERT_TAIL(&p2p->ready, task, entry);
    task->ready = true;
}

/* Both ends cut a message's stream alike. */
size_t p2p_chunk_bytes(const engine_t *engine, const envelope_t *envelope);

void p2p_init(engine_t *engine, int rank, int size, size_t chunk_bytes);

/* Needs the fabric open. */
void p2p_start(engine_t *engine, coll_request_t *request);

/* True if anything moved that no thread waits for. */
bool p2p_advance(engine_t *engine);

/* Takes a request out of matching. True once its buffer is free; until then, call it again. */
bool p2p_withdraw(engine_t *engine, coll_request_t *request);

/*
 * Drops what has come for communicators that have ended, which would hold its senders' credit for
 * good. While one is forming, an unknown id may be its own, so call this again afterwards.
 */
void p2p_drop_strays(engine_t *engine);

/* Once the fabric is closed and all requests are withdrawn. */
void p2p_free(p2p_t *p2p);

#endif
