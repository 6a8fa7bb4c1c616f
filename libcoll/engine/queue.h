/* A communicator's pending requests. The caller holds the lock, and nothing here blocks. */
#ifndef COLL_ENGINE_QUEUE_H
#define COLL_ENGINE_QUEUE_H

#include "libcoll/engine/comm.h"

/* Requests are reused, so that a warm communicator allocates nothing. NULL if memory runs out. */
coll_request_t *queue_borrow(coll_comm_t *comm);
void queue_return(coll_comm_t *comm, coll_request_t *request);

/* After a failure the request is done at once. */
void queue_add(coll_comm_t *comm, coll_request_t *request, const call_t *call, bool detached);

/* Queues a call that the short cut has logged and posted. */
void queue_adopt(coll_comm_t *comm, coll_request_t *request, const call_t *call);

/* One pass over all that can move. True if anything did. */
bool queue_advance(coll_comm_t *comm);

/* If there is a verdict, stops all transfers, ends every request with it, and returns true. */
bool queue_heed_verdict(coll_comm_t *comm);

static inline bool queue_empty(const coll_comm_t *comm)
{
    return !comm->collectives && !comm->messages;
}

#endif
