#include "libcoll/engine/arrival.h"
#include "libcoll/engine/outbox.h"
#include "libcoll/engine/queue.h"

#include <stdio.h>
#include <stdlib.h>

static void on_complete(void *context, void *task)
{
    engine_t *engine = context;
    p2p_wake(&engine->p2p, task);
}

static void unwake(p2p_t *p2p, task_t *task)
{
    if (task->ready)
        TAILQ_REMOVE(&p2p->ready, task, entry);
    task->ready = false;
}

size_t p2p_chunk_bytes(const engine_t *engine, const envelope_t *envelope)
{
    return select_message_bytes(fabric_links(&engine->fabric), engine->p2p.chunk_bytes,
                                envelope_bytes(envelope));
}

static bool agrees(const coll_request_t *request, const envelope_t *envelope)
{
    const call_t *call = &request->call;
    if (envelope->count == call->signature.count && envelope->dtype == call->signature.dtype)
        return true;
    coll_comm_t *comm = request->comm;
    signature_t sent = {envelope->count, comm->topology.rank, CALL_SEND, .dtype = envelope->dtype};
    char text[ERROR_TEXT_BYTES], ours[SIGNATURE_TEXT_BYTES], theirs[SIGNATURE_TEXT_BYTES];
    snprintf(text, sizeof text,
             "called %s with tag %d, but rank %d called %s; both must give the same count and type",
             signature_describe(&call->signature, ours), call->tag, envelope->rank,
             signature_describe(&sent, theirs));
    control_fail(comm->engine->control, &comm->group, COLL_ERR_MISMATCH,
                 call->tag == SUBGROUP_TAG ? signature_other_list(envelope->rank, ours) : text);
    return false;
}

static void receive_stream(engine_t *engine, stream_t *stream, task_t *task, void *data,
                           const envelope_t *envelope)
{
    stream_start(stream, data, envelope_bytes(envelope), p2p_chunk_bytes(engine, envelope),
                 envelope->sender, envelope->number, envelope->sender, false);
    if (!task->is_arrival)
        stream_pin(stream);
    if (stream_advance(stream, engine->fabric.ucx, task) != STUCK)
        p2p_wake(&engine->p2p, task);
}

/* Gives a receive its message. `data` is all of that, or NULL if its stream is yet to be posted. */
static void deliver(engine_t *engine, coll_request_t *request, const envelope_t *envelope,
                    const void *data)
{
    message_part_t *part = &request->message;
    part->peer = envelope->sender;
    if (request->call.source)
        *request->call.source = envelope->rank;
    if (envelope->kind == ENVELOPE_OFFER) {
        part->envelope = (envelope_t){.number = envelope->number, .kind = ENVELOPE_ACCEPT};
        receive_stream(engine, &part->stream, &part->task, request->call.recv, envelope);
        outbox_add(engine, part);
        return;
    }
    part->state = MESSAGE_UNDER_WAY;
    if (!data) {
        receive_stream(engine, &part->stream, &part->task, request->call.recv, envelope);
    } else {
        if (envelope->count)
            memcpy(request->call.recv, data, envelope_bytes(envelope));
        p2p_wake(&engine->p2p, &part->task);
    }
    outbox_repay(engine, envelope);
}

/* For an arrival that is whole, and can no longer be matched. */
static void consume(engine_t *engine, arrival_t *arrival)
{
    if (arrival->claimant) {
        arrival->claimant->message.arrival = NULL;
        deliver(engine, arrival->claimant, &arrival->envelope, arrival->data);
    } else {
        outbox_repay(engine, &arrival->envelope);
    }
    arrival_free(&engine->p2p, arrival);
}

static void claim(engine_t *engine, arrival_t *arrival, coll_request_t *request)
{
    arrival_unlist(&engine->p2p, arrival);
    if (request && agrees(request, &arrival->envelope)) {
        arrival->claimant = request;
        request->message.arrival = arrival;
        request->message.peer = arrival->envelope.sender;
    }
    if (!arrival->stream)
        consume(engine, arrival);
}

/* The oldest receive that fits, whether it names the sender or not. */
static coll_request_t *take_receive(p2p_t *p2p, const envelope_t *envelope)
{
    mail_key_t key = {envelope->group, envelope->sender, envelope->tag};
    coll_request_t *named = request_of_mail(mailbox_find(&p2p->waiting, key));
    key.peer = ANY_RANK;
    coll_request_t *any = request_of_mail(mailbox_find(&p2p->waiting, key));
    coll_request_t *request = any && (!named || any->serial < named->serial) ? any : named;
    if (request) {
        mailbox_remove(&p2p->waiting, &request->message.mail);
        request->message.state = MESSAGE_IDLE;
    }
    return request;
}

/* Whether its communicator has ended, or does not exist yet. */
static bool is_stray(const engine_t *engine, const envelope_t *envelope)
{
    mail_t *mail = mailbox_find(&engine->by_id, (mail_key_t){.group = envelope->group});
    return !mail || CONTAINER_OF(mail, coll_comm_t, listing)->failure;
}

static void on_message(engine_t *engine, const envelope_t *envelope, const void *data)
{
    p2p_t *p2p = &engine->p2p;
    coll_request_t *request = take_receive(p2p, envelope);
    if (request && agrees(request, envelope)) {
        deliver(engine, request, envelope, envelope->kind == ENVELOPE_WHOLE ? data : NULL);
        return;
    }
    bool too_many = envelope->kind == ENVELOPE_OFFER && p2p->offers >= MOST_OFFERS;
    arrival_t *arrival = too_many ? NULL : arrival_create(p2p, envelope, data);
    if (!arrival) {
        control_fail(engine->control, NULL, COLL_ERR_RESOURCE,
                     too_many ? "more than 262144 sends wait for it to start their receives"
                              : "out of memory for a message that no receive matches yet");
        return;
    }
    if (arrival->stream) {
        p2p->pending++;
        p2p->absorbing++;
        receive_stream(engine, arrival->stream, &arrival->task, arrival->data, envelope);
    }
    bool stray = is_stray(engine, envelope);
    if (request || (stray && !engine->forming))
        claim(engine, arrival, NULL);
    else
        p2p->has_strays |= stray;
}

/* Runs inside UCX, so it posts receives, but leaves sending to p2p_advance. */
static void on_envelope(void *context, const void *header, size_t header_bytes, const void *data,
                        size_t bytes)
{
    engine_t *engine = context;
    p2p_t *p2p = &engine->p2p;
    envelope_t envelope;
    if (header_bytes != sizeof envelope)
        return;
    memcpy(&envelope, header, sizeof envelope);
    if (envelope.sender < 0 || envelope.sender >= p2p->size || envelope.dtype > COLL_FLOAT64 ||
        (envelope.kind == ENVELOPE_WHOLE && bytes < envelope_bytes(&envelope)))
        return;
    outbox_take_credit(engine, &envelope);
    if (envelope.kind <= ENVELOPE_OFFER)
        on_message(engine, &envelope, data);
    else if (envelope.kind == ENVELOPE_ACCEPT)
        outbox_take_acceptance(engine, envelope.number);
}

void p2p_init(engine_t *engine, int rank, int size, size_t chunk_bytes)
{
    p2p_t *p2p = &engine->p2p;
    *p2p = (p2p_t){.window = min_size(PEER_BACKLOG_BYTES, TOTAL_BACKLOG_BYTES / (size_t)size),
                   .chunk_bytes = chunk_bytes,
                   .rank = rank,
                   .size = size};
    TAILQ_INIT(&p2p->ready);
    mailbox_init(&p2p->waiting);
    mailbox_init(&p2p->arrived);
    engine->fabric.handlers = (ucx_handlers_t){on_envelope, on_complete, engine};
}

void p2p_start(engine_t *engine, coll_request_t *request)
{
    p2p_t *p2p = &engine->p2p;
    const call_t *call = &request->call;
    message_part_t *part = &request->message;
    part->task = (task_t){0};
    part->state = MESSAGE_IDLE;
    part->peer = call->signature.kind == CALL_RECV_ANY ? ANY_RANK
                                                       : request->comm->ranks[call->signature.root];
    part->throttled = part->envelope_transfer.pending = false;
    part->arrival = NULL;
    part->stream.chunks = part->stream.posted = part->stream.finished = 0;
    part->stream.sends = false;
    p2p->pending++;
    if (call->signature.kind == CALL_SEND) {
        outbox_start_send(engine, request);
        return;
    }
    mail_key_t key = {request->comm->group.id, part->peer, call->tag};
    arrival_t *arrival = arrival_find(p2p, key);
    if (arrival) {
        claim(engine, arrival, request);
    } else {
        mailbox_add(&p2p->waiting, &part->mail, key);
        part->state = MESSAGE_LISTED;
    }
}

static void advance_arrival(engine_t *engine, arrival_t *arrival)
{
    if (stream_advance(arrival->stream, engine->fabric.ucx, &arrival->task) != FINISHED)
        return;
    unwake(&engine->p2p, &arrival->task);
    arrival->stream = NULL;
    engine->p2p.pending--;
    engine->p2p.absorbing--;
    if (!arrival->listed)
        consume(engine, arrival);
}

static bool advance_request(engine_t *engine, coll_request_t *request)
{
    message_part_t *part = &request->message;
    if (part->state != MESSAGE_UNDER_WAY)
        return false;
    progress_t progress = stream_advance(&part->stream, engine->fabric.ucx, &part->task);
    bool unawaited = !request->awaited;
    call_log_count(&request->comm->group.log.message_moves);
    queue_note_move(engine, request);
    if (progress == FINISHED && !part->envelope_transfer.pending) {
        unwake(&engine->p2p, &part->task);
        queue_complete_message(request);
    } else if (progress == MOVED) {
        p2p_wake(&engine->p2p, &part->task);
    }
    return unawaited;
}

bool p2p_advance(engine_t *engine)
{
    p2p_t *p2p = &engine->p2p;
    outbox_serve(engine);
    /* What is woken meanwhile waits for the next pass. */
    bool moved = false;
    task_t end = {0};
    p2p_wake(&engine->p2p, &end);
    for (task_t *task = NULL; task != &end;) {
        unwake(p2p, task = TAILQ_FIRST(&p2p->ready));
        if (task->is_arrival)
            advance_arrival(engine, CONTAINER_OF(task, arrival_t, task));
        else if (task != &end)
            moved |= advance_request(engine, CONTAINER_OF(task, coll_request_t, message.task));
    }
    return moved || !TAILQ_EMPTY(&p2p->ready);
}

bool p2p_withdraw(engine_t *engine, coll_request_t *request)
{
    p2p_t *p2p = &engine->p2p;
    message_part_t *part = &request->message;
    ucx_t *ucx = engine->fabric.ucx;
    if (part->state == MESSAGE_LISTED)
        mailbox_remove(&p2p->waiting, &part->mail);
    if (part->state == MESSAGE_QUEUED)
        TAILQ_REMOVE(&p2p->peers[part->peer]->outbox, &part->mail, entry);
    if (part->arrival)
        part->arrival->claimant = NULL;
    part->arrival = NULL;
    part->state = MESSAGE_IDLE;
    bool idle = !ucx || (stream_withdraw(&part->stream, ucx) && !part->envelope_transfer.pending);
    unwake(p2p, &part->task);
    return idle;
}

void p2p_drop_strays(engine_t *engine)
{
    engine->p2p.has_strays = engine->forming > 0;
    if (engine->forming || !engine->fabric.ucx)
        return;
    for (arrival_t *arrival = LIST_FIRST(&engine->p2p.arrivals), *next; arrival; arrival = next) {
        next = LIST_NEXT(arrival, entry);
        if (arrival->listed && is_stray(engine, &arrival->envelope))
            claim(engine, arrival, NULL);
    }
}

void p2p_free(p2p_t *p2p)
{
    arrival_free_all(p2p);
    mailbox_free(&p2p->waiting);
    for (int rank = 0; p2p->peers && rank < p2p->size; rank++)
        free(p2p->peers[rank]);
    free(p2p->peers);
    p2p->peers = NULL;
    p2p->pending = p2p->absorbing = 0;
    LIST_INIT(&p2p->unserved);
    TAILQ_INIT(&p2p->ready);
}
