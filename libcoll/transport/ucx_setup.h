/* UCX's settings, and its hold on the process: signal handlers and log output. */
#ifndef COLL_TRANSPORT_UCX_SETUP_H
#define COLL_TRANSPORT_UCX_SETUP_H

#include "libcoll/transport/devices.h"

#include <ucp/api/ucp.h>

ucs_status_t ucx_context_create(const devices_t *devices, ucp_context_h *context);

/*
 * UCX logs to stdout. Between these two calls, what it says on this thread is kept instead, unless
 * the user set UCX_LOG_LEVEL. An MPI in the same process keeps its own messages.
 */
void ucx_enter(void);
void ucx_leave(void);

/* Writes the status, with the last error that UCX logged on this thread. */
void ucx_explain(ucs_status_t status, char *text, size_t size);

bool ucx_uses_rdma(const devices_t *devices);

#endif
