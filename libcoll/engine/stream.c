#include "libcoll/engine/stream.h"

void stream_start(stream_t *stream, const void *data, size_t bytes, size_t chunk_bytes, int sender,
                  uint64_t number, int peer, bool sends)
{
    enum { NUMBER_BITS = 47 };
    stream->data = (char *)data;
    stream->bytes = bytes;
    stream->chunk_bytes = chunk_bytes;
    stream->chunks = max_size(divide_up(bytes, chunk_bytes), 1);
    stream->posted = stream->finished = 0;
    stream->tag =
        USER_TAG | (uint64_t)sender << NUMBER_BITS | number % (UINT64_C(1) << NUMBER_BITS);
    stream->peer = peer;
    stream->sends = sends;
    stream->pins = false;
}

void stream_pin(stream_t *stream)
{
    stream->pins = true;
    stream->region.data = stream->data;
    stream->region.bytes = stream->bytes;
    stream->region.ucx = NULL;
}

static void unpin(stream_t *stream)
{
    if (stream->chunks && stream->pins)
        ucx_release(&stream->region);
}

/* The chunks share one tag, and so pair up in order on each rail. */
static void post_chunk(stream_t *stream, ucx_t *ucx, void *owner)
{
    size_t offset = stream->posted * stream->chunk_bytes;
    size_t bytes = min_size(stream->bytes - offset, stream->chunk_bytes);
    char *data = bytes ? stream->data + offset : NULL;
    message_t message = {stream->peer, stream->posted, stream->tag,
                         data,         bytes,          stream->pins ? &stream->region : NULL};
    transfer_t *transfer = &stream->transfers[stream->posted++ % LANES];
    if (stream->sends)
        ucx_send(ucx, transfer, &message, false);
    else
        ucx_receive(ucx, transfer, &message, NULL);
    transfer->owner = owner;
}

progress_t stream_advance(stream_t *stream, ucx_t *ucx, void *owner)
{
    /* Taking all that has come keeps UCX from hoarding it. A sender yields after a full round. */
    size_t limit = stream->sends ? stream->finished + LANES : SIZE_MAX;
    for (progress_t progress = STUCK;; progress = MOVED, stream->finished++) {
        if (stream->finished == stream->chunks) {
            unpin(stream);
            return FINISHED;
        }
        while (stream->posted < min_size(stream->chunks, stream->finished + LANES))
            post_chunk(stream, ucx, owner);
        if (stream->transfers[stream->finished % LANES].pending || stream->finished == limit)
            return progress;
    }
}

bool stream_withdraw(stream_t *stream, ucx_t *ucx)
{
    bool idle = true;
    for (size_t chunk = stream->finished; chunk < stream->posted; chunk++)
        idle &= ucx_withdraw(ucx, &stream->transfers[chunk % LANES]);
    if (idle)
        unpin(stream);
    return idle;
}
