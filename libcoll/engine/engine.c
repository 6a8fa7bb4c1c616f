#include "libcoll/engine/engine.h"

#include "libcoll/base/thread.h"
#include "libcoll/engine/drive.h"
#include "libcoll/engine/fabric.h"
#include "libcoll/engine/shortcut.h"

/*
 * A caller has nothing else to do. The progress thread never yields: the caller that computes
 * beside it would keep the core, which would then look taken by a stranger.
 */
#define CALLER_PATIENCE 2e-3
#define THREAD_PATIENCE 0

bool engine_lock(coll_comm_t *comm)
{
    if (atomic_load_explicit(comm->verdict, memory_order_acquire) == COLL_ERR_ARGUMENT) {
        error_record("%s", control_verdict_text(comm->control));
        return false;
    }
    if (pthread_mutex_trylock(&comm->lock) != 0) {
        atomic_fetch_add(&comm->contenders, 1);
        pthread_mutex_lock(&comm->lock);
        atomic_fetch_sub(&comm->contenders, 1);
    }
    return true;
}

void engine_unlock(coll_comm_t *comm)
{
    pthread_mutex_unlock(&comm->lock);
}

static coll_status_t outcome(const coll_request_t *request)
{
    if (request->status == COLL_OK)
        return COLL_OK;
    char call[SIGNATURE_TEXT_BYTES];
    return error_set(request->status, "%s failed: %s",
                     signature_describe(&request->call.signature, call),
                     request->comm->failure_text);
}

static void *progress_thread(void *argument)
{
    coll_comm_t *comm = argument;
    driver_t driver = {THREAD_PATIENCE, 0};
    pthread_mutex_lock(&comm->lock);
    while (!comm->stopping) {
        if (queue_empty(comm) || comm->waiters > 0)
            pthread_cond_wait(&comm->work, &comm->lock);
        else
            drive(comm, &driver);
    }
    pthread_mutex_unlock(&comm->lock);
    return NULL;
}

/* Unlocks first, so that the thread does not wake only to find the lock taken. */
static void hand_over(coll_comm_t *comm)
{
    bool wake = comm->has_thread && comm->waiters == 0 && !queue_empty(comm);
    engine_unlock(comm);
    if (wake)
        pthread_cond_signal(&comm->work);
}

static void wait_until_done(coll_comm_t *comm, coll_request_t *request)
{
    driver_t driver = {CALLER_PATIENCE, 0};
    request->awaited = true;
    comm->waiters++;
    while (!request->done)
        drive(comm, &driver);
    comm->waiters--;
}

coll_status_t engine_call(coll_comm_t *comm, const call_t *call)
{
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    coll_request_t request;
    if (!shortcut_fits(comm, &call->signature)) {
        queue_add(comm, &request, call, false);
    } else if (!shortcut_run(comm, call)) {
        queue_adopt(comm, &request, call);
    } else {
        engine_unlock(comm);
        return COLL_OK;
    }
    wait_until_done(comm, &request);
    hand_over(comm);
    return outcome(&request);
}

static coll_status_t fail_locked(coll_comm_t *comm, coll_status_t status, const char *text)
{
    control_fail(comm->control, status, text);
    queue_heed_verdict(comm);
    return status;
}

coll_status_t engine_fail(coll_comm_t *comm, coll_status_t status, const char *text)
{
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    fail_locked(comm, status, text);
    engine_unlock(comm);
    return status;
}

static coll_request_t *enqueue(coll_comm_t *comm, const call_t *call, bool detached)
{
    coll_request_t *request = queue_borrow(comm);
    if (!request) {
        error_record("out of memory for a request");
        fail_locked(comm, COLL_ERR_RESOURCE, coll_last_error());
        return NULL;
    }
    queue_add(comm, request, call, detached);
    return request;
}

void engine_refuse(coll_comm_t *comm, const call_t *call)
{
    if (!engine_lock(comm))
        return;
    enqueue(comm, call, true);
    engine_unlock(comm);
}

static coll_status_t start_locked(coll_comm_t *comm, const call_t *call, coll_request_t **result)
{
    if (!comm->has_thread && !comm->failure) {
        coll_status_t status = thread_start(&comm->thread, "coll-progress", progress_thread, comm);
        if (status)
            return fail_locked(comm, status, coll_last_error());
        comm->has_thread = true;
    }
    coll_request_t *request = enqueue(comm, call, false);
    if (!request)
        return COLL_ERR_RESOURCE;
    if (request->done) {
        coll_status_t status = outcome(request);
        queue_return(comm, request);
        return status;
    }
    /* Peers can go on with what this posts while the thread wakes. */
    queue_advance(comm);
    *result = request;
    return COLL_OK;
}

coll_status_t engine_start(coll_comm_t *comm, const call_t *call, coll_request_t **request)
{
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    coll_status_t status = start_locked(comm, call, request);
    hand_over(comm);
    return status;
}

coll_status_t engine_test(coll_request_t *request, bool *done)
{
    coll_comm_t *comm = request->comm;
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    if (!request->done && !queue_advance(comm) && !queue_heed_verdict(comm))
        drive_note_idle(comm);
    *done = request->done;
    coll_status_t status = outcome(request);
    engine_unlock(comm);
    return status;
}

coll_status_t engine_wait(coll_request_t *request, bool *last)
{
    coll_comm_t *comm = request->comm;
    *last = false;
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    wait_until_done(comm, request);
    coll_status_t status = outcome(request);
    queue_return(comm, request);
    *last = comm->finalized && comm->lent_requests == 0;
    hand_over(comm);
    return status;
}

/* For the waits of coll_finalize that are no request. False after a verdict. */
static bool linger(coll_comm_t *comm)
{
    if (comm->ucx)
        fabric_progress(comm);
    double idle = drive_note_idle(comm);
    nanosleep(&(struct timespec){0, idle < CALLER_PATIENCE ? 20000 : 1000000}, NULL);
    return !queue_heed_verdict(comm);
}

/* A rank keeps its worker going until all have flushed, so that no close looks like a failure. */
static void take_leave(coll_comm_t *comm)
{
    transfer_t flush = {0};
    if (comm->ucx)
        ucx_flush(comm->ucx, &flush);
    while (flush.pending)
        if (!linger(comm))
            return;
    control_leave(comm->control);
    while (!control_left(comm->control))
        if (!linger(comm))
            return;
}

coll_status_t engine_finish(coll_comm_t *comm)
{
    driver_t driver = {CALLER_PATIENCE, 0};
    coll_request_t request;
    comm->stopping = true;
    pthread_cond_signal(&comm->work);
    while (!queue_empty(comm))
        drive(comm, &driver);
    queue_add(comm, &request, &(call_t){.signature.kind = CALL_FINALIZE}, false);
    wait_until_done(comm, &request);
    if (!comm->failure)
        take_leave(comm);
    request.status = comm->failure;
    if (comm->has_thread) {
        pthread_mutex_unlock(&comm->lock);
        pthread_join(comm->thread, NULL);
        pthread_mutex_lock(&comm->lock);
        comm->has_thread = false;
    }
    return outcome(&request);
}
