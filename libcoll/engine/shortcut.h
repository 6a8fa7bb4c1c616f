/*
 * A tiny blocking call in a node takes less time than queueing it. This does the exchange of
 * stage/exchange.c in a straight line, with the same layout, so each rank may go either way.
 */
#ifndef COLL_ENGINE_SHORTCUT_H
#define COLL_ENGINE_SHORTCUT_H

#include "libcoll/engine/queue.h"

static inline bool shortcut_fits(const coll_comm_t *comm, const call_t *call)
{
    const signature_t *signature = &call->signature;
    return signature->kind <= CALL_ALLGATHERV && !(call->uneven && call->uneven->front) &&
           TAILQ_EMPTY(&comm->collectives) && comm->node.slots && !comm->run.logs &&
           signature->count * dtype_partial_bytes(signature->dtype) < comm->selector.tiny_bytes &&
           atomic_load_explicit(&comm->group.status, memory_order_relaxed) == COLL_OK;
}

/* Logs the call and posts its data. False if a peer is late: pass it to queue_adopt then. */
bool shortcut_run(coll_comm_t *comm, const call_t *call);

#endif
