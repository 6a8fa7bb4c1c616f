/* Each wait has its own clock, and tells the control tree when it stands still. */
#ifndef COLL_ENGINE_WAIT_H
#define COLL_ENGINE_WAIT_H

#include "libcoll/engine/state.h"

static inline void wait_restart(wait_t *wait)
{
    wait->since = 0;
    wait->moved = true;
    if (wait->reported)
        call_log_count(&wait->comm->group.resumed);
    wait->reported = false;
}

static inline void wait_begin(wait_t *wait, coll_comm_t *comm, coll_request_t *request)
{
    engine_t *engine = comm->engine;
    *wait = (wait_t){.comm = comm, .request = request, .serial = engine->serial};
    LIST_INSERT_HEAD(&engine->waits, wait, entry);
}

/* A wait that a verdict ends stays on record for a moment: others may be waiting for this rank. */
static inline void wait_end(engine_t *engine, wait_t *wait)
{
    if (!wait->comm->failure)
        wait_restart(wait);
    LIST_REMOVE(wait, entry);
    engine->pollers -= wait->polls;
    wait->comm = NULL;
    wait->request = NULL;
}

/* coll_test has found the request pending. That is a wait, until the thread makes another call. */
void wait_poll(coll_request_t *request);
void wait_end_polls(engine_t *engine);

/* Notes that the wait has not moved. */
void wait_note_idle(wait_t *wait, double now);

/* Now and then tells the control of the requests that nobody waits for, which never time out. */
void wait_survey(engine_t *engine, double now);

#endif
