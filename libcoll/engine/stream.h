/* The data of one message. It travels in chunks, so that a long transfer is seen to advance. */
#ifndef COLL_ENGINE_STREAM_H
#define COLL_ENGINE_STREAM_H

#include "libcoll/stage/run.h"

typedef struct {
    char *data;
    size_t bytes, chunk_bytes;
    size_t chunks, posted, finished;
    uint64_t tag;
    int peer;
    bool sends, pins;
    region_t region;
    transfer_t transfers[LANES];
} stream_t;

/* `number` is the sender's own for this message. Even an empty stream has one chunk. */
void stream_start(stream_t *stream, const void *data, size_t bytes, size_t chunk_bytes, int sender,
                  uint64_t number, int peer, bool sends);

/* For data that outlives the message, and so is worth registering. */
void stream_pin(stream_t *stream);

/* Posts what it can. `owner` goes to the worker's handler when a chunk completes. */
progress_t stream_advance(stream_t *stream, ucx_t *ucx, void *owner);

/* Posts no more. True once nothing is pending. */
bool stream_withdraw(stream_t *stream, ucx_t *ucx);

#endif
