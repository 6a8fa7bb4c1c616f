#include "libcoll/engine/engine.h"

#include "libcoll/base/thread.h"
#include "libcoll/engine/drive.h"
#include "libcoll/engine/failure.h"
#include "libcoll/engine/shortcut.h"
#include "libcoll/engine/wait.h"

#include <sched.h>

/*
 * A caller has nothing else to do. The progress thread never yields: the caller that computes
 * beside it would keep the core, which would then look taken by a stranger.
 */
#define CALLER_PATIENCE 2e-3
#define THREAD_PATIENCE 0

void engine_init(engine_t *engine, control_t *control, const settings_t *settings)
{
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->work, NULL);
    engine->control = engine->fabric.control = control;
    engine->status = &control_world(control)->status;
    engine->verdicts = control_verdicts(control);
    engine->fabric.logs = settings->log;
    engine->forks = control_forks;
    mailbox_init(&engine->by_id);
    TAILQ_INIT(&engine->comms);
    TAILQ_INIT(&engine->active);
    TAILQ_INIT(&engine->spare_requests);
    p2p_init(engine, control_rank(control), control_size(control), select_chunk_bytes(settings));
}

bool engine_lock(engine_t *engine)
{
    if (engine->forks != control_forks) {
        error_record("a forked child cannot use its parent's communicator");
        return false;
    }
    drive_lock(engine);
    return true;
}

void engine_unlock(engine_t *engine)
{
    pthread_mutex_unlock(&engine->lock);
}

coll_status_t engine_explain(const coll_comm_t *comm, const signature_t *call, coll_status_t status)
{
    const verdict_t *verdict = &comm->group.verdict;
    char text[SIGNATURE_TEXT_BYTES];
    return error_set(status, "%s failed: %s%s", signature_describe(call, text), verdict->text,
                     comm->group.split && !verdict->finding.group ? " (These are world ranks.)"
                                                                  : "");
}

static inline coll_status_t outcome(const coll_request_t *request)
{
    return request->status
               ? engine_explain(request->comm, &request->call.signature, request->status)
               : COLL_OK;
}

static void *progress_thread(void *argument)
{
    engine_t *engine = argument;
    driver_t driver = {.patience = THREAD_PATIENCE};
    drive_lock(engine);
    while (!engine->stopping) {
        if (queue_has_work(engine) && engine->waiters == 0) {
            drive(engine, &driver);
        } else {
            pthread_cond_wait(&engine->work, &engine->lock);
            driver.idle_since = 0;
        }
    }
    engine_unlock(engine);
    return NULL;
}

/* Unlocks first, so that the thread does not wake only to find the lock taken. */
static inline void hand_over(engine_t *engine)
{
    bool wake = engine->has_thread && engine->waiters == 0 && queue_has_work(engine);
    engine_unlock(engine);
    if (wake)
        pthread_cond_signal(&engine->work);
}

/* Without a request, it waits for all of the communicator's. */
static void wait_until_done(coll_comm_t *comm, coll_request_t *request)
{
    engine_t *engine = comm->engine;
    wait_t wait;
    driver_t driver = {&wait, CALLER_PATIENCE, 0, 0, 0};
    wait_begin(&wait, comm, request);
    if (request)
        request->awaited = true;
    comm->waiters++;
    engine->waiters++;
    while (request ? !request->done : !queue_is_empty(comm))
        drive(engine, &driver);
    engine->waiters--;
    comm->waiters--;
    wait_end(engine, &wait);
}

static inline bool begin_call(engine_t *engine)
{
    if (!engine_lock(engine))
        return false;
    if (engine->pollers)
        wait_end_polls(engine);
    return true;
}

coll_status_t engine_call(coll_comm_t *comm, const call_t *call)
{
    engine_t *engine = comm->engine;
    if (!begin_call(engine))
        return COLL_ERR_ARGUMENT;
    coll_request_t request;
    if (!shortcut_fits(comm, call)) {
        queue_add(comm, &request, call, false);
    } else if (!shortcut_run(comm, call)) {
        queue_adopt(comm, &request, call);
    } else {
        engine_unlock(engine);
        return COLL_OK;
    }
    wait_until_done(comm, &request);
    hand_over(engine);
    return outcome(&request);
}

static coll_status_t fail_locked(coll_comm_t *comm, coll_status_t status, const char *text)
{
    control_fail(comm->engine->control, status == COLL_ERR_RESOURCE ? NULL : &comm->group, status,
                 text);
    failure_heed(comm->engine);
    if (!queue_is_empty(comm))
        wait_until_done(comm, NULL);
    return status == COLL_ERR_ABORTED ? status : error_set(status, "%s", text);
}

coll_status_t engine_fail(coll_comm_t *comm, coll_status_t status, const char *text)
{
    if (!engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    fail_locked(comm, status, text);
    hand_over(comm->engine);
    return status;
}

static coll_request_t *enqueue(coll_comm_t *comm, call_t *call, bool detached)
{
    coll_request_t *request = queue_borrow(comm, call);
    if (request)
        queue_add(comm, request, call, detached);
    else
        fail_locked(comm, COLL_ERR_RESOURCE, "out of memory for a request");
    return request;
}

void engine_refuse(coll_comm_t *comm, const call_t *call)
{
    if (!begin_call(comm->engine))
        return;
    enqueue(comm, &(call_t){.signature = call->signature}, true);
    engine_unlock(comm->engine);
}

static coll_status_t start_locked(coll_comm_t *comm, call_t *call, coll_request_t **result)
{
    engine_t *engine = comm->engine;
    if (!engine->has_thread && !comm->group.status) {
        coll_status_t status =
            thread_start(&engine->thread, "coll-progress", progress_thread, engine);
        if (status)
            return fail_locked(comm, status, coll_last_error());
        engine->has_thread = true;
    }
    coll_request_t *request = enqueue(comm, call, false);
    if (!request)
        return COLL_ERR_RESOURCE;
    if (request->done) {
        coll_status_t status = outcome(request);
        queue_return(request);
        return status;
    }
    /* Peers can go on with what this posts while the thread wakes. */
    queue_advance_new(request);
    *result = request;
    return COLL_OK;
}

coll_status_t engine_start(coll_comm_t *comm, call_t *call, coll_request_t **request)
{
    if (!begin_call(comm->engine))
        return COLL_ERR_ARGUMENT;
    coll_status_t status = start_locked(comm, call, request);
    hand_over(comm->engine);
    return status;
}

coll_status_t engine_test(coll_request_t *request, bool *done)
{
    engine_t *engine = request->comm->engine;
    if (!engine_lock(engine))
        return COLL_ERR_ARGUMENT;
    if (!request->done)
        queue_advance(engine, request->comm);
    if (!request->done)
        failure_heed(engine);
    if (!request->done)
        wait_poll(request);
    *done = request->done;
    coll_status_t status = outcome(request);
    engine_unlock(engine);
    return status;
}

coll_status_t engine_wait(coll_request_t *request, bool *last)
{
    coll_comm_t *comm = request->comm;
    *last = false;
    if (!begin_call(comm->engine))
        return COLL_ERR_ARGUMENT;
    if (!request->done)
        wait_until_done(comm, request);
    coll_status_t status = outcome(request);
    queue_return(request);
    *last = comm->finalized && comm->lent_requests == 0;
    hand_over(comm->engine);
    return status;
}

void engine_attach(engine_t *engine, coll_comm_t *comm)
{
    comm->engine = engine;
    TAILQ_INIT(&comm->collectives);
    TAILQ_INIT(&comm->messages);
    TAILQ_INSERT_TAIL(&engine->comms, comm, entry);
    mailbox_add(&engine->by_id, &comm->listing, (mail_key_t){.group = comm->group.id});
    control_add(engine->control, &comm->group);
}

void engine_detach(coll_comm_t *comm)
{
    engine_t *engine = comm->engine;
    coll_request_t request;
    wait_end_polls(engine);
    wait_until_done(comm, NULL);
    queue_add(comm, &request, &(call_t){.signature.kind = CALL_FINALIZE}, false);
    wait_until_done(comm, &request);
    while (comm->node.sleepers) {
        node_wake(&comm->node);
        engine_unlock(engine);
        sched_yield();
        drive_lock(engine);
    }
    engine->warm_count -= comm->node.header != NULL;
    node_leave(&comm->node);
    mailbox_remove(&engine->by_id, &comm->listing);
    p2p_drop_strays(engine);
    TAILQ_REMOVE(&engine->comms, comm, entry);
    control_remove(&comm->group);
    if (engine->has_thread && queue_has_work(engine))
        pthread_cond_signal(&engine->work);
}

static void end_thread(engine_t *engine)
{
    engine->stopping = true;
    if (!engine->has_thread)
        return;
    engine->has_thread = false;
    pthread_cond_signal(&engine->work);
    engine_unlock(engine);
    pthread_join(engine->thread, NULL);
    drive_lock(engine);
}

/* False after a verdict. */
static bool linger(engine_t *engine, const stall_t *stall)
{
    if (engine->fabric.ucx)
        fabric_progress(&engine->fabric);
    bool brief = clock_seconds() - stall->since < CALLER_PATIENCE;
    if (!brief)
        control_stalled(engine->control, control_world(engine->control), stall);
    engine_unlock(engine);
    nanosleep(&(struct timespec){0, brief ? 20000 : 1000000}, NULL);
    drive_lock(engine);
    return !atomic_load(engine->status);
}

/* A rank keeps its worker going until all have flushed, so that no close looks like a failure. */
coll_status_t engine_take_leave(engine_t *engine, double timeout)
{
    stall_t stall = {{.call.kind = CALL_FINALIZE, .peer = NOBODY, .kind = WAIT_GOODBYE},
                     clock_seconds(),
                     timeout,
                     NOBODY,
                     NOBODY};
    end_thread(engine);
    if (engine->fabric.ucx)
        ucx_flush(engine->fabric.ucx);
    while (engine->fabric.ucx && !ucx_flushed(engine->fabric.ucx) && linger(engine, &stall))
        continue;
    control_leave(engine->control);
    while (!control_left(engine->control) && linger(engine, &stall))
        continue;
    return atomic_load(engine->status);
}

void engine_stop(engine_t *engine)
{
    static const _Atomic int no_verdict = COLL_OK;
    end_thread(engine);
    fabric_close(&engine->fabric);
    fabric_destroy(&engine->fabric);
    p2p_free(&engine->p2p);
    engine->status = &no_verdict;
}

void engine_destroy(engine_t *engine)
{
    queue_free_spares(engine);
    mailbox_free(&engine->by_id);
    pthread_cond_destroy(&engine->work);
    pthread_mutex_destroy(&engine->lock);
}
