/* Tagged messages and envelopes over one UCX worker. The caller serialises all calls. */
#ifndef COLL_TRANSPORT_UCX_H
#define COLL_TRANSPORT_UCX_H

#include "libcoll/transport/devices.h"

typedef struct ucx ucx_t;

typedef struct {
    bool (*read)(void *owner, void *item, const void *message);
    void *owner, *item;
} reader_t;

/* One send or receive. It must not move while it is pending. */
typedef struct transfer {
    struct transfer *next, **back; /* in the worker's list of pending ones */
    void *request;
    ucx_t *ucx;
    int peer;
    bool pending; /* stays set after a failure, which ucx_failure reports */
    bool receives;
    bool withdrawn;
    uint64_t tag;
    void *owner; /* if set, its completion is told to the handler */
    size_t bytes;
    bool was_read;
    reader_t reader;
    char *data;
} transfer_t;

/* They are called from inside the worker's other functions, and may only post receives. */
typedef struct {
    void (*on_envelope)(void *context, const void *header, size_t header_bytes, const void *data,
                        size_t bytes);
    void (*on_complete)(void *context, void *owner);
    void *context;
} ucx_handlers_t;

/* `pool` is registered with RDMA devices for the worker's lifetime. */
coll_status_t ucx_create(const devices_t *devices, int size, void *pool, size_t pool_bytes,
                         ucx_handlers_t handlers, ucx_t **result);

/* Cancels what is pending. No buffer is touched once this returns. NULL is accepted. */
void ucx_destroy(ucx_t *ucx);

const void *ucx_address(const ucx_t *ucx, size_t *bytes);
bool ucx_connected(const ucx_t *ucx, int peer);
void ucx_connect(ucx_t *ucx, int peer, const void *address);

/*
 * A `paced` send completes only once it is matched, so a slow receiver buffers no flood. The
 * acknowledgement leaves only while the receiver polls, so pace a send only if the receiver also
 * awaits a later one that this send holds back.
 */
void ucx_send(ucx_t *ucx, transfer_t *transfer, int peer, const void *data, size_t bytes,
              uint64_t tag, bool paced);
void ucx_receive(ucx_t *ucx, transfer_t *transfer, int peer, void *data, size_t bytes,
                 uint64_t tag);

/*
 * Like ucx_receive, but where the message lies whole in a buffer of UCX's,
 * `reader` may use it there. If it returns true, `data` is not written and `was_read` is set.
 */
void ucx_receive_or_read(ucx_t *ucx, transfer_t *transfer, int peer, void *data, size_t bytes,
                         uint64_t tag, reader_t reader);

/* Arrives before what is sent later. The data may come with a byte more. Neither part is copied. */
void ucx_send_envelope(ucx_t *ucx, transfer_t *transfer, int peer, const void *header,
                       size_t header_bytes, const void *data, size_t bytes);

/* Cancels a receive, or asks the peer to discard a send. True once the transfer is not pending. */
bool ucx_withdraw(ucx_t *ucx, transfer_t *transfer);

/* Pending until all earlier sends have arrived. */
void ucx_flush(ucx_t *ucx, transfer_t *transfer);

void ucx_progress(ucx_t *ucx);

/* A descriptor that turns readable on the next event, or -1 if there is work to do now. */
int ucx_arm(ucx_t *ucx);

/* The first failure, once; otherwise NULL. `*peer` is -1 if unknown. */
const char *ucx_failure(ucx_t *ucx, int *peer);

/* Such as "tcp/eth0", for a connected peer. */
void ucx_describe(ucx_t *ucx, int peer, char *text, size_t size);

#endif
