/* What ucx_workers.c opens, and ucx.c sends over. */
#ifndef COLL_TRANSPORT_UCX_STATE_H
#define COLL_TRANSPORT_UCX_STATE_H

#include "libcoll/transport/ucx.h"
#include "libcoll/transport/ucx_log.h"

#include <ucp/api/ucp.h>

/* The kinds of active message. */
enum { ENVELOPE, DISCARD };

typedef struct {
    ucp_context_h context;
    ucp_worker_h handle; /* NULL where this rank does not use the rail */
    ucp_ep_h *endpoints; /* by rank */
    transfer_t flush;
} worker_t;

struct ucx {
    ucx_handlers_t handlers; /* zero while it closes */
    const rails_t *rails;
    vigil_t *vigil;
    int size;
    worker_t workers[MAX_RAILS];
    int event_file;         /* -1 if a rail has no events */
    bool owns_event_file;   /* it joins those of several workers */
    ucp_datatype_t copying; /* its "buffer" is the transfer, so UCX registers nothing */
    char *address;
    size_t address_bytes;
    transfer_t *pending;
    region_t *regions;
    bool failed, failure_told;
    int failed_peer;
    int lacks; /* of locked memory, since a transfer last ended */
    char failure[512];
};

void ucx_fail(ucx_t *ucx, int peer, ucs_status_t status);

/* ucx.c's part in the set-up. */
ucs_status_t ucx_set_handlers(ucx_t *ucx, worker_t *worker);

/* ucx_memory.c */
ucs_status_t ucx_create_datatype(ucp_datatype_t *datatype);

/* NULL if the region may not, or cannot, be registered on that rail. */
ucp_mem_h ucx_register(ucx_t *ucx, int rail, region_t *region);

#endif
