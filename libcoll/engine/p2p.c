#include "libcoll/engine/arrival.h"
#include "libcoll/engine/queue.h"

#include <stdio.h>
#include <stdlib.h>

/* With its envelope, this much fits one packet of UCX's shared memory. */
#define WHOLE_BYTES (7 * KIB)

/* In `waiting`, the key of an offered send is its number and this. */
enum { OFFERED = -2 };

static void run_short(engine_t *engine, const char *text)
{
    control_fail(engine->control, NULL, COLL_ERR_RESOURCE, text);
}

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
    run_short(engine, "out of memory for messages");
    return NULL;
}

static void mark_unserved(p2p_t *p2p, peer_t *peer)
{
    if (!peer->unserved)
        LIST_INSERT_HEAD(&p2p->unserved, peer, entry);
    peer->unserved = true;
}

static void wake(void *context, void *owner)
{
    p2p_t *p2p = &((engine_t *)context)->p2p;
    task_t *task = owner;
    if (!task->ready)
        TAILQ_INSERT_TAIL(&p2p->ready, task, entry);
    task->ready = true;
}

static void unwake(p2p_t *p2p, task_t *task)
{
    if (task->ready)
        TAILQ_REMOVE(&p2p->ready, task, entry);
    task->ready = false;
}

static void enqueue(engine_t *engine, message_part_t *part)
{
    peer_t *peer = peer_of(engine, part->peer);
    if (!peer)
        return;
    TAILQ_INSERT_TAIL(&peer->outbox, &part->mail, entry);
    part->state = MESSAGE_QUEUED;
    mark_unserved(&engine->p2p, peer);
}

static void repay(engine_t *engine, const envelope_t *envelope)
{
    peer_t *peer = peer_of(engine, envelope->sender);
    if (peer && (peer->owed += arrival_cost(envelope)) >= engine->p2p.window / 4)
        mark_unserved(&engine->p2p, peer);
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

static size_t chunk_of(const engine_t *engine, const envelope_t *envelope)
{
    return select_message_bytes(fabric_links(&engine->fabric), engine->p2p.chunk_bytes,
                                envelope_bytes(envelope));
}

static void receive_stream(engine_t *engine, stream_t *stream, task_t *task, void *data,
                           const envelope_t *envelope)
{
    stream_start(stream, data, envelope_bytes(envelope), chunk_of(engine, envelope),
                 envelope->sender, envelope->number, envelope->sender, false);
    if (!task->is_arrival)
        stream_pin(stream);
    if (stream_advance(stream, engine->fabric.ucx, task) != STUCK)
        wake(engine, task);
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
        enqueue(engine, part);
        return;
    }
    part->state = MESSAGE_UNDER_WAY;
    if (!data) {
        receive_stream(engine, &part->stream, &part->task, request->call.recv, envelope);
    } else {
        if (envelope->count)
            memcpy(request->call.recv, data, envelope_bytes(envelope));
        wake(engine, &part->task);
    }
    repay(engine, envelope);
}

/* For an arrival that is whole, and can no longer be matched. */
static void consume(engine_t *engine, arrival_t *arrival)
{
    if (arrival->claimant) {
        arrival->claimant->message.arrival = NULL;
        deliver(engine, arrival->claimant, &arrival->envelope, arrival->data);
    } else {
        repay(engine, &arrival->envelope);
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

static coll_request_t *request_of(mail_t *mail)
{
    return mail ? CONTAINER_OF(mail, coll_request_t, message.mail) : NULL;
}

/* The oldest receive that fits, whether it names the sender or not. */
static coll_request_t *take_receive(p2p_t *p2p, const envelope_t *envelope)
{
    mail_key_t key = {envelope->group, envelope->sender, envelope->tag};
    coll_request_t *named = request_of(mailbox_find(&p2p->waiting, key));
    key.peer = ANY_RANK;
    coll_request_t *any = request_of(mailbox_find(&p2p->waiting, key));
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
        run_short(engine, too_many ? "more than 262144 sends wait for it to start their receives"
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

static void send_stream(engine_t *engine, coll_request_t *request)
{
    message_part_t *part = &request->message;
    stream_start(&part->stream, request->call.send, envelope_bytes(&part->envelope),
                 chunk_of(engine, &part->envelope), engine->p2p.rank, request->serial, part->peer,
                 true);
    stream_pin(&part->stream);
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
    peer_t *peer = peer_of(engine, envelope.sender);
    if (peer)
        peer->spent -= envelope.credit;
    if (envelope.kind <= ENVELOPE_OFFER)
        on_message(engine, &envelope, data);
    mail_t *offered = envelope.kind == ENVELOPE_ACCEPT
                          ? mailbox_find(&p2p->waiting, (mail_key_t){envelope.number, OFFERED, 0})
                          : NULL;
    if (offered) {
        coll_request_t *request = request_of(offered);
        mailbox_remove(&p2p->waiting, offered);
        send_stream(engine, request);
        request->message.state = MESSAGE_UNDER_WAY;
        request->message.throttled = false;
        wake(engine, &request->message.task);
    }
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
    engine->fabric.handlers = (ucx_handlers_t){on_envelope, wake, engine};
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
    for (coll_request_t *request; (request = request_of(TAILQ_FIRST(&peer->outbox)));) {
        message_part_t *part = &request->message;
        TAILQ_REMOVE(&peer->outbox, &part->mail, entry);
        part->state = MESSAGE_UNDER_WAY;
        if (request->call.signature.kind == CALL_SEND)
            choose_protocol(engine, peer, request);
        post_envelope(engine, peer, &part->envelope, &part->envelope_transfer,
                      part->envelope.kind == ENVELOPE_WHOLE ? request->call.send : NULL);
        part->envelope_transfer.owner = &part->task;
        wake(engine, &part->task);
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

static void start_send(engine_t *engine, coll_request_t *request)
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
    enqueue(engine, part);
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
        start_send(engine, request);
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
        wake(engine, &part->task);
    }
    return unawaited;
}

bool p2p_advance(engine_t *engine)
{
    p2p_t *p2p = &engine->p2p;
    for (peer_t *peer = LIST_FIRST(&p2p->unserved), *next; peer; peer = next) {
        next = LIST_NEXT(peer, entry);
        serve(engine, peer);
    }
    /* What is woken meanwhile waits for the next pass. */
    bool moved = false;
    task_t end = {0};
    wake(engine, &end);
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
