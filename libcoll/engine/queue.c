#include "libcoll/engine/queue.h"

#include "libcoll/engine/fabric.h"
#include "libcoll/engine/p2p.h"
#include "libcoll/stage/stage.h"

#include <stdio.h>
#include <stdlib.h>

/* This often a refused call runs as a barrier, so that a lone rank cannot run past the call log. */
enum { REFUSALS_PER_BARRIER = CALL_LOG_LENGTH / 4 };

coll_request_t *queue_borrow(coll_comm_t *comm)
{
    coll_request_t *request = comm->spare_requests;
    if (request)
        comm->spare_requests = request->next;
    else
        request = malloc(sizeof *request);
    comm->lent_requests += request != NULL;
    return request;
}

void queue_return(coll_comm_t *comm, coll_request_t *request)
{
    request->next = comm->spare_requests;
    comm->spare_requests = request;
    comm->lent_requests--;
}

static void complete(coll_comm_t *comm, coll_request_t *request)
{
    request->status = comm->failure;
    request->done = true;
    if (request->detached)
        queue_return(comm, request);
}

static void complete_collective(coll_comm_t *comm)
{
    coll_request_t *request = comm->collectives;
    comm->collectives = request->next;
    complete(comm, request);
}

static void start_next_collective(coll_comm_t *comm)
{
    static const signature_t barrier = {.kind = CALL_BARRIER};
    while (comm->collectives) {
        const call_t *call = &comm->collectives->call;
        comm->run.stamp = call_log_start(&comm->log, comm->run.stamp, &call->signature);
        if (!call->signature.refused) {
            run_start(comm, &call->signature, call->send, call->recv);
            return;
        }
        if (++comm->refusals % REFUSALS_PER_BARRIER == 0) {
            run_start(comm, &barrier, NULL, NULL);
            return;
        }
        call_log_count(&comm->log.completed);
        complete_collective(comm);
    }
}

bool queue_heed_verdict(coll_comm_t *comm)
{
    coll_status_t verdict = atomic_load_explicit(comm->verdict, memory_order_acquire);
    if (!verdict || comm->failure)
        return verdict;
    run_cancel(comm);
    ucx_destroy(comm->ucx);
    comm->ucx = NULL;
    comm->failure = verdict;
    snprintf(comm->failure_text, sizeof comm->failure_text, "%s",
             control_verdict_text(comm->control));
    while (comm->collectives)
        complete_collective(comm);
    for (; comm->messages; comm->messages = comm->messages->next)
        for (coll_request_t *request = comm->messages; request; request = request->follower)
            complete(comm, request);
    return true;
}

static void prepare(coll_comm_t *comm, coll_request_t *request, const call_t *call, bool detached)
{
    request->call = *call;
    request->comm = comm;
    request->next = NULL;
    request->status = COLL_OK;
    request->done = false;
    request->detached = detached;
    request->awaited = false;
    comm->idle_since = 0;
}

void queue_adopt(coll_comm_t *comm, coll_request_t *request, const call_t *call)
{
    prepare(comm, request, call, false);
    comm->last_collective = comm->collectives = request;
    run_start(comm, &request->call.signature, call->send, call->recv);
    exchange_resume(comm, &comm->run.lanes[0]);
}

void queue_add(coll_comm_t *comm, coll_request_t *request, const call_t *call, bool detached)
{
    prepare(comm, request, call, detached);
    bool is_message = call->signature.kind >= CALL_SEND;
    coll_status_t status = is_message && !comm->failure ? fabric_open(comm) : COLL_OK;
    if (status)
        control_fail(comm->control, status, coll_last_error());

    if (queue_heed_verdict(comm)) {
        complete(comm, request);
    } else if (is_message) {
        p2p_enqueue(comm, request);
    } else if (comm->collectives) {
        comm->last_collective = comm->last_collective->next = request;
    } else {
        comm->last_collective = comm->collectives = request;
        start_next_collective(comm);
    }
}

static bool advance_requests(coll_comm_t *comm)
{
    progress_t progress = comm->collectives ? run_advance(comm) : STUCK;
    if (progress != STUCK)
        call_log_count(&comm->log.collective_moves);
    if (progress == FINISHED) {
        call_log_count(&comm->log.completed);
        complete_collective(comm);
        start_next_collective(comm);
    }
    bool messages_moved = comm->messages && p2p_advance(comm);
    if (messages_moved)
        call_log_count(&comm->log.message_moves);
    return progress != STUCK || messages_moved;
}

bool queue_advance(coll_comm_t *comm)
{
    bool moved = advance_requests(comm);
    /* Polling TCP is a system call, so it comes second, and not at all for shared memory alone. */
    if (!moved && comm->ucx && (comm->messages || select_uses_messages(&comm->selector))) {
        fabric_progress(comm);
        moved = advance_requests(comm);
    }
    if (moved)
        comm->idle_since = 0;
    return moved;
}
