/* UCX's hold on the process: its signal handlers, its log, and calls that may never return. */
#ifndef COLL_TRANSPORT_UCX_LOG_H
#define COLL_TRANSPORT_UCX_LOG_H

#include "libcoll/base/vigil.h"

#include <ucs/type/status.h>

/*
 * UCX logs to stdout. Between these two calls, what it says on this thread is kept, and printed
 * only if the user set UCX_LOG_LEVEL. An MPI in the same process keeps its own messages. `vigil`
 * may be NULL.
 */
void ucx_enter(vigil_t *vigil);
void ucx_leave(void);

/* Writes the status, with the last error that UCX logged on this thread, and forgets that. */
void ucx_explain(ucs_status_t status, char *text, size_t size);
void ucx_forget_complaint(void);

/* Whether that error is about the limit on locked memory. */
bool ucx_lacks_locked_memory(void);

/*
 * Runs `work` on a thread of its own, since UCX retries a registration for ever. Gives up with
 * UCS_ERR_TIMED_OUT when it does, or after `seconds`; `argument` must then never be freed.
 */
ucs_status_t ucx_attempt(ucs_status_t (*work)(void *), void *argument, double seconds);

#endif
