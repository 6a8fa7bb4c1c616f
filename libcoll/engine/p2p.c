#include "libcoll/engine/p2p.h"

#include "libcoll/engine/fabric.h"

#include <stdio.h>

/* The low bits of a tag take no part in matching: the receiver checks them. */
enum { DTYPE_BITS = 7, LAST_CHUNK = 8, CHECKED_BITS = DTYPE_BITS | LAST_CHUNK };

typedef struct {
    size_t offset, bytes;
    uint64_t tag;
} chunk_t;

static size_t total_bytes(const call_t *call)
{
    return call->signature.count * dtype_bytes(call->signature.dtype);
}

static chunk_t chunk_of(const coll_comm_t *comm, const call_t *call, size_t index)
{
    size_t most = comm->selector.chunk_bytes, offset = index * most;
    size_t rest = total_bytes(call) - offset;
    int sender = call->signature.kind == CALL_SEND ? comm->topology.rank : call->signature.root;
    return (chunk_t){offset, min_size(rest, most),
                     FABRIC_USER_TAG | (uint64_t)sender << 40 | (uint64_t)call->tag << 4 |
                         (rest <= most ? LAST_CHUNK : 0) | call->signature.dtype};
}

static bool post_chunk(coll_comm_t *comm, coll_request_t *request, size_t chunks)
{
    const call_t *call = &request->call;
    int peer = call->signature.root;
    chunk_t chunk = chunk_of(comm, call, request->posted);
    transfer_t *transfer = &request->chunks[request->posted % LANES];
    if (call->signature.kind == CALL_RECV)
        ucx_receive(comm->ucx, transfer, peer, chunk.bytes ? call->recv + chunk.offset : NULL,
                    chunk.bytes, chunk.tag, ~(uint64_t)CHECKED_BITS);
    else if (fabric_connect(comm, peer))
        ucx_send(comm->ucx, transfer, peer, chunk.bytes ? call->send + chunk.offset : NULL,
                 chunk.bytes, chunk.tag, request->posted + LANES < chunks);
    else
        return false;
    request->posted++;
    return true;
}

static bool received_as_expected(coll_comm_t *comm, const coll_request_t *request,
                                 const transfer_t *transfer)
{
    const call_t *call = &request->call;
    chunk_t chunk = chunk_of(comm, call, request->finished);
    if (transfer->tag == chunk.tag && transfer->bytes == chunk.bytes)
        return true;
    coll_dtype_t dtype = transfer->tag & DTYPE_BITS;
    signature_t sent = {(chunk.offset + transfer->bytes) / dtype_bytes(dtype), comm->topology.rank,
                        CALL_SEND, .dtype = dtype};
    char text[ERROR_TEXT_BYTES], ours[SIGNATURE_TEXT_BYTES], theirs[SIGNATURE_TEXT_BYTES];
    snprintf(
        text, sizeof text,
        "called %s with tag %d, but rank %d called %s%s; both must give the same count and type",
        signature_describe(&call->signature, ours), call->tag, call->signature.root,
        signature_describe(&sent, theirs), transfer->tag & LAST_CHUNK ? "" : " or a larger count");
    control_fail(comm->control, COLL_ERR_MISMATCH, text);
    return false;
}

static progress_t advance_request(coll_comm_t *comm, coll_request_t *request)
{
    size_t chunks = max_size(divide_up(total_bytes(&request->call), comm->selector.chunk_bytes), 1);
    while (request->posted < min_size(chunks, request->finished + LANES))
        if (!post_chunk(comm, request, chunks))
            break;
    progress_t progress = STUCK;
    for (; request->finished < request->posted; request->finished++, progress = MOVED) {
        const transfer_t *transfer = &request->chunks[request->finished % LANES];
        if (transfer->pending ||
            (transfer->receives && !received_as_expected(comm, request, transfer)))
            break;
    }
    return request->finished == chunks ? FINISHED : progress;
}

static bool same_channel(const call_t *a, const call_t *b)
{
    return a->signature.kind == b->signature.kind && a->signature.root == b->signature.root &&
           a->tag == b->tag;
}

void p2p_enqueue(coll_comm_t *comm, coll_request_t *request)
{
    request->follower = NULL;
    request->posted = request->finished = 0;
    coll_request_t **at = &comm->messages;
    while (*at && !same_channel(&(*at)->call, &request->call))
        at = &(*at)->next;
    if (*at)
        (*at)->last_follower->follower = request;
    else
        *at = request;
    (*at)->last_follower = request;
}

bool p2p_advance(coll_comm_t *comm)
{
    bool moved = false;
    for (coll_request_t **at = &comm->messages; *at;) {
        coll_request_t *request = *at;
        progress_t progress = advance_request(comm, request);
        moved |= progress != STUCK;
        if (progress != FINISHED) {
            at = &request->next;
            continue;
        }
        if (request->follower) {
            request->follower->next = request->next;
            request->follower->last_follower = request->last_follower;
        }
        *at = request->follower ? request->follower : request->next;
        request->done = true;
    }
    return moved;
}
