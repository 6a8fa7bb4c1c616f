/* Tagged messages and envelopes over a UCX worker for each rail. The caller serialises all calls.
 */
#ifndef COLL_TRANSPORT_UCX_H
#define COLL_TRANSPORT_UCX_H

#include "libcoll/base/vigil.h"
#include "libcoll/transport/rails.h"

typedef struct ucx ucx_t;

/* Smaller messages are copied, which costs less than to register their memory. */
enum { ZERO_COPY_BYTES = 16 * 1024 };

/* A buffer that is registered as a whole, on each rail when a message there first needs it. */
typedef struct region {
    char *data;
    size_t bytes;
    ucx_t *ucx; /* set while it has been tried on any rail */
    struct region *next, **back;
    unsigned tried; /* a bit for each rail */
    void *handles[MAX_RAILS];
} region_t;

typedef struct {
    int peer;
    size_t stripe; /* chooses among the rails to the peer, so both ends must give the same */
    uint64_t tag;
    void *data;
    size_t bytes;
    region_t *region; /* holds the data. If it is NULL, or cannot be registered, RDMA copies. */
} message_t;

typedef struct {
    bool (*read)(void *owner, void *item, const void *message);
    void *owner, *item;
} reader_t;

/* One send or receive. It must not move while it is pending. */
typedef struct transfer {
    struct transfer *next, **back; /* in the list of pending ones */
    void *request;
    ucx_t *ucx;
    int peer, rail;
    bool pending; /* stays set after a failure, which ucx_failure reports */
    bool receives;
    bool withdrawn;
    bool was_read;
    uint64_t tag;
    void *owner; /* if set, its completion is told to the handler */
    size_t bytes;
    reader_t reader;
    char *data;
} transfer_t;

/* They are called from inside the other functions, and may only post receives. */
typedef struct {
    void (*on_envelope)(void *context, const void *header, size_t header_bytes, const void *data,
                        size_t bytes);
    void (*on_complete)(void *context, void *owner);
    void *context;
} ucx_handlers_t;

/* Opens rail 0 and those of this rank's team. `rails` and `vigil` must outlive the result. */
coll_status_t ucx_create(const rails_t *rails, int size, vigil_t *vigil, ucx_handlers_t handlers,
                         ucx_t **result);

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
void ucx_send(ucx_t *ucx, transfer_t *transfer, const message_t *message, bool paced);

/*
 * Where the message lies whole in a buffer of UCX's, `reader` may use it there. If it returns true,
 * the data is not written and `was_read` is set. `reader` may be NULL.
 */
void ucx_receive(ucx_t *ucx, transfer_t *transfer, const message_t *message,
                 const reader_t *reader);

/* Once no transfer in it is pending. UCX's cache may keep the pages registered. */
void ucx_release(region_t *region);

/* Envelopes arrive in order. The data may come with a byte more. Neither part is copied. */
void ucx_send_envelope(ucx_t *ucx, transfer_t *transfer, int peer, const void *header,
                       size_t header_bytes, const void *data, size_t bytes);

/* Cancels a receive, or asks the peer to discard a send. True once the transfer is not pending. */
bool ucx_withdraw(ucx_t *ucx, transfer_t *transfer);

/* The second is true once all sends before the first have arrived. */
void ucx_flush(ucx_t *ucx);
bool ucx_flushed(const ucx_t *ucx);

void ucx_progress(ucx_t *ucx);

/* A descriptor that turns readable on the next event, or -1 if the caller must keep polling. */
int ucx_arm(ucx_t *ucx);

/* The first failure, once; otherwise NULL. `*peer` is -1 if unknown, or this if no peer is at
 * fault. */
enum { LOCKED_MEMORY = -2 };
const char *ucx_failure(ucx_t *ucx, int *peer);

/* All that carries data to a connected peer, such as "tcp/eth0,tcp/eth1". */
void ucx_describe(ucx_t *ucx, int peer, char *text, size_t size);

#endif
