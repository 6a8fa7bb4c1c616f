/*
 * The one place that loops and waits. Whoever waits drives all of a communicator's requests, and a
 * progress thread does so while nobody waits.
 */
#ifndef COLL_ENGINE_ENGINE_H
#define COLL_ENGINE_ENGINE_H

#include "libcoll/engine/comm.h"

/* These take the lock themselves, and record their message on failure. */
coll_status_t engine_call(coll_comm_t *comm, const call_t *call);
coll_status_t engine_start(coll_comm_t *comm, const call_t *call, coll_request_t **request);
coll_status_t engine_test(coll_request_t *request, bool *done);

/* Sets `*last` if the caller must now free the finalized communicator. */
coll_status_t engine_wait(coll_request_t *request, bool *last);

/* Gives a collective with a bad argument its place in the order. */
void engine_refuse(coll_comm_t *comm, const call_t *call);

/* Fails the communicator with `text`, and returns `status`. */
coll_status_t engine_fail(coll_comm_t *comm, coll_status_t status, const char *text);

/* False, with a message, in a forked child, which must touch neither the lock nor UCX. */
bool engine_lock(coll_comm_t *comm);
void engine_unlock(coll_comm_t *comm);

/* With the lock: completes what is pending, takes leave of the others, and ends the thread. */
coll_status_t engine_finish(coll_comm_t *comm);

#endif
