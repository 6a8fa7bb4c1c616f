/* The sending side of p2p.h: envelopes that wait for a connection, and each peer's credit. */
#ifndef COLL_ENGINE_OUTBOX_H
#define COLL_ENGINE_OUTBOX_H

#include "libcoll/engine/p2p.h"

void outbox_start_send(engine_t *engine, coll_request_t *request);

/* Queues the part's envelope for its peer. */
void outbox_add(engine_t *engine, message_part_t *part);

/* This rank no longer holds that message, so its sender is owed the credit. */
void outbox_repay(engine_t *engine, const envelope_t *envelope);

/* For envelopes that have come. These send nothing, so they may run inside UCX. */
void outbox_take_credit(engine_t *engine, const envelope_t *envelope);
void outbox_take_acceptance(engine_t *engine, uint64_t number);

/* Sends what is queued or owed, to each peer that can be reached by now. */
void outbox_serve(engine_t *engine);

#endif
