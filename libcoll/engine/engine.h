/*
 * The one place that loops and waits. Whoever waits drives its own communicator and those that have
 * no waiter, and a progress thread does so while nobody waits.
 */
#ifndef COLL_ENGINE_ENGINE_H
#define COLL_ENGINE_ENGINE_H

#include "libcoll/engine/state.h"

void engine_init(engine_t *engine, control_t *control, const settings_t *settings);

/* These take the lock themselves, and record their message on failure. */
coll_status_t engine_call(coll_comm_t *comm, const call_t *call);
coll_status_t engine_start(coll_comm_t *comm, call_t *call, coll_request_t **request);
coll_status_t engine_test(coll_request_t *request, bool *done);

/* Sets `*last` if the caller must now free the finalized communicator. */
coll_status_t engine_wait(coll_request_t *request, bool *last);

/* Gives a collective with a bad argument its place in the order. */
void engine_refuse(coll_comm_t *comm, const call_t *call);

/* Fails the communicator with `text`, or for COLL_ERR_RESOURCE its world. Returns `status`. */
coll_status_t engine_fail(coll_comm_t *comm, coll_status_t status, const char *text);

/* False, with a message, in a forked child, which must touch neither the lock nor UCX. */
bool engine_lock(engine_t *engine);
void engine_unlock(engine_t *engine);

/* The others need the lock. This one makes a communicator known to the engine and the control. */
void engine_attach(engine_t *engine, coll_comm_t *comm);

/* Completes what is pending, waits for the other ranks, and undoes engine_attach. */
void engine_detach(coll_comm_t *comm);

/* After the last communicator: waits for all ranks of the world. Returns its verdict, if any. */
coll_status_t engine_take_leave(engine_t *engine, double timeout);

/* Ends the thread and closes UCX. The engine then serves only requests that are done. */
void engine_stop(engine_t *engine);
void engine_destroy(engine_t *engine);

/* Records "CALL failed: VERDICT", and returns `status`. */
coll_status_t engine_explain(const coll_comm_t *comm, const signature_t *call,
                             coll_status_t status);

#endif
