/* The pending requests. The caller holds the lock, and nothing here blocks. */
#ifndef COLL_ENGINE_QUEUE_H
#define COLL_ENGINE_QUEUE_H

#include "libcoll/engine/state.h"

/* Requests are reused, so that a warm world allocates nothing. NULL if memory runs out. */
coll_request_t *queue_borrow(coll_comm_t *comm, call_t *call);
void queue_return(coll_request_t *request);
void queue_free_spares(engine_t *engine);

/* After a failure the request is done at once. */
void queue_add(coll_comm_t *comm, coll_request_t *request, const call_t *call, bool detached);

/* Queues a call that the short cut has logged and posted. */
void queue_adopt(coll_comm_t *comm, coll_request_t *request, const call_t *call);

/*
 * One pass over all that can move, but for communicators other than `own` that have a waiter.
 * True if anything did.
 */
bool queue_advance(engine_t *engine, const coll_comm_t *own);

/* Posts what a request that has just been added can. */
void queue_advance_new(coll_request_t *request);

void queue_note_move(engine_t *engine, const coll_request_t *request);
void queue_complete_message(coll_request_t *request);
void queue_complete_collective(coll_comm_t *comm);

static inline bool queue_is_empty(const coll_comm_t *comm)
{
    return TAILQ_EMPTY(&comm->collectives) && TAILQ_EMPTY(&comm->messages);
}

static inline bool queue_has_work(const engine_t *engine)
{
    return !TAILQ_EMPTY(&engine->active) || engine->p2p.pending;
}

/* Whether this driver advances the communicator's collectives. */
static inline bool queue_drives(const coll_comm_t *comm, const coll_comm_t *own)
{
    return comm == own || !comm->waiters;
}

#endif
