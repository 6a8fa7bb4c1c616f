#include "libcoll/engine/outbox.h"

#include "libcoll/engine/arrival.h"
#include "libcoll/engine/queue.h"

#include <stdlib.h>

/* With its envelope, this much fits one packet of UCX's shared memory. */
#define WHOLE_BYTES (7 * KIB)

/* In `waiting`, the key of an offered send is its number and this. */
enum { OFFERED = -2 };

static peer_t *peer_of(engine_t *engine, int rank)
{
    p2p_t *p2p = &engine->p2p;
    if (!p2p->peers)
        p2p->peers = calloc((size_t)p2p->size, sizeof(peer_t *));
    if (p2p->peers && !p2p->peers[rank] && (p2p->peers[rank] = calloc(1, sizeof(peer_t)))) {
        p2p->peers[rank]->rank = rank;
        TAILQ_INIT(&p2p->peers[rank]->outbox);
    }
    if (p2p->peers && p2p->peers[rank])
        return p2p->peers[rank];
    control_fail(engine->control, NULL, COLL_ERR_RESOURCE, "out of memory for messages");
    return NULL;
}

static void mark_unserved(p2p_t *p2p, peer_t *peer)
{
    if (!peer->unserved)
        LIST_INSERT_HEAD(&p2p->unserved, peer, entry);
    peer->unserved = true;
}

void outbox_add(engine_t *engine, message_part_t *part)
{
    peer_t *peer = peer_of(engine, part->peer);
    if (!peer)
        return;
    TAILQ_INSERT_TAIL(&peer->outbox, &part->mail, entry);
    part->state = MESSAGE_QUEUED;
    mark_unserved(&engine->p2p, peer);
}

void outbox_repay(engine_t *engine, const envelope_t *envelope)
{
    peer_t *peer = peer_of(engine, envelope->sender);
    if (peer && (peer->owed += arrival_cost(envelope)) >= engine->p2p.window / 4)
        mark_unserved(&engine->p2p, peer);
}

void outbox_take_credit(engine_t *engine, const envelope_t *envelope)
{
    peer_t *peer = peer_of(engine, envelope->sender);
    if (peer)
        peer->spent -= envelope->credit;
}

static void send_stream(engine_t *engine, coll_request_t *request)
{
    message_part_t *part = &request->message;
    stream_start(&part->stream, request->call.send, envelope_bytes(&part->envelope),
                 p2p_chunk_bytes(engine, &part->envelope), engine->p2p.rank, request->serial,
                 part->peer, true);
    stream_pin(&part->stream);
}

void outbox_take_acceptance(engine_t *engine, uint64_t number)
{
    p2p_t *p2p = &engine->p2p;
    mail_t *offered = mailbox_find(&p2p->waiting, (mail_key_t){number, OFFERED, 0});
    if (!offered)
        return;
    coll_request_t *request = request_of_mail(offered);
    mailbox_remove(&p2p->waiting, offered);
    send_stream(engine, request);
    request->message.state = MESSAGE_UNDER_WAY;
    request->message.throttled = false;
    p2p_wake(&engine->p2p, &request->message.task);
}

static void post_envelope(engine_t *engine, peer_t *peer, envelope_t *envelope,
                          transfer_t *transfer, const void *data)
{
    envelope->sender = engine->p2p.rank;
    envelope->credit = (uint32_t)peer->owed;
    peer->owed = 0;
    ucx_send_envelope(engine->fabric.ucx, transfer, peer->rank, envelope, sizeof *envelope, data,
                      data ? envelope_bytes(envelope) : 0);
}

static void choose_protocol(engine_t *engine, peer_t *peer, coll_request_t *request)
{
    p2p_t *p2p = &engine->p2p;
    message_part_t *part = &request->message;
    envelope_t *envelope = &part->envelope;
    size_t bytes = envelope_bytes(envelope);
    envelope->kind = bytes <= min_size(WHOLE_BYTES, p2p->chunk_bytes) ? ENVELOPE_WHOLE
                     : bytes <= LANES * p2p->chunk_bytes              ? ENVELOPE_EAGER
                                                                      : ENVELOPE_OFFER;
    part->throttled = peer->spent + arrival_cost(envelope) > p2p->window;
    if (part->throttled)
        envelope->kind = ENVELOPE_OFFER;
    peer->spent += arrival_cost(envelope);
    if (envelope->kind == ENVELOPE_EAGER)
        send_stream(engine, request);
    if (envelope->kind == ENVELOPE_OFFER) {
        mailbox_add(&p2p->waiting, &part->mail, (mail_key_t){request->serial, OFFERED, 0});
        part->state = MESSAGE_LISTED;
    }
}

static void serve(engine_t *engine, peer_t *peer)
{
    if (!fabric_connect(&engine->fabric, peer->rank))
        return;
    for (coll_request_t *request; (request = request_of_mail(TAILQ_FIRST(&peer->outbox)));) {
        message_part_t *part = &request->message;
        TAILQ_REMOVE(&peer->outbox, &part->mail, entry);
        part->state = MESSAGE_UNDER_WAY;
        if (request->call.signature.kind == CALL_SEND)
            choose_protocol(engine, peer, request);
        post_envelope(engine, peer, &part->envelope, &part->envelope_transfer,
                      part->envelope.kind == ENVELOPE_WHOLE ? request->call.send : NULL);
        part->envelope_transfer.owner = &part->task;
        p2p_wake(&engine->p2p, &part->task);
    }
    if (peer->owed >= engine->p2p.window / 4) {
        if (peer->credit_transfer.pending)
            return;
        peer->credit.kind = ENVELOPE_CREDIT;
        post_envelope(engine, peer, &peer->credit, &peer->credit_transfer, NULL);
    }
    LIST_REMOVE(peer, entry);
    peer->unserved = false;
}

void outbox_serve(engine_t *engine)
{
    for (peer_t *peer = LIST_FIRST(&engine->p2p.unserved), *next; peer; peer = next) {
        next = LIST_NEXT(peer, entry);
        serve(engine, peer);
    }
}

void outbox_start_send(engine_t *engine, coll_request_t *request)
{
    const call_t *call = &request->call;
    message_part_t *part = &request->message;
    part->envelope = (envelope_t){request->comm->group.id, request->serial,
                                  call->signature.count,   .rank = request->comm->topology.rank,
                                  .tag = call->tag,        .dtype = call->signature.dtype};
    /* A rank that only sends would never see its credit come back. */
    const peer_t *peer = peer_of(engine, part->peer);
    if (peer && peer->spent > engine->p2p.window / 2)
        fabric_progress(&engine->fabric);
    outbox_add(engine, part);
}
