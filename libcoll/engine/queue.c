#include "libcoll/engine/queue.h"

#include "libcoll/engine/failure.h"
#include "libcoll/engine/wait.h"
#include "libcoll/stage/stage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* This often a refused call runs as a barrier, so that a lone rank cannot run past the call log. */
enum { REFUSALS_PER_BARRIER = CALL_LOG_LENGTH / 4 };

/* Shared memory that keeps moving must not starve messages. */
enum { PASSES_PER_POLL = 16 };

static bool copy_tables(coll_request_t *request, call_t *call, size_t size)
{
    if (request->table_capacity < size) {
        free(request->tables);
        request->tables = malloc(4 * size * sizeof(size_t));
        request->table_capacity = request->tables ? size : 0;
    }
    if (!request->tables)
        return false;
    uneven_t *copy = &request->uneven;
    *copy = *call->uneven;
    const size_t **tables[] = {&copy->input.counts, &copy->input.offsets, &copy->output.counts,
                               &copy->output.offsets};
    for (size_t i = 0; i < 4; i++)
        if (*tables[i])
            *tables[i] = memcpy(request->tables + i * size, *tables[i], size * sizeof(size_t));
    call->uneven = copy;
    return true;
}

coll_request_t *queue_borrow(coll_comm_t *comm, call_t *call)
{
    struct request_list *spares = &comm->engine->spare_requests;
    coll_request_t *request = TAILQ_FIRST(spares);
    if (request)
        TAILQ_REMOVE(spares, request, entry);
    else if (!(request = calloc(1, sizeof *request)))
        return NULL;
    request->comm = comm;
    comm->lent_requests++;
    if (!call->uneven || copy_tables(request, call, (size_t)comm->topology.size))
        return request;
    queue_return(request);
    return NULL;
}

void queue_return(coll_request_t *request)
{
    coll_comm_t *comm = request->comm;
    TAILQ_INSERT_HEAD(&comm->engine->spare_requests, request, entry);
    comm->lent_requests--;
}

void queue_free_spares(engine_t *engine)
{
    for (coll_request_t *request = TAILQ_FIRST(&engine->spare_requests), *next; request;
         request = next) {
        next = TAILQ_NEXT(request, entry);
        free(request->tables);
        free(request);
    }
}

static inline void complete(coll_comm_t *comm, coll_request_t *request)
{
    request->status = comm->failure;
    request->done = true;
    if (comm->poll.request == request)
        wait_end(comm->engine, &comm->poll);
    if (request->detached)
        queue_return(request);
}

void queue_complete_message(coll_request_t *request)
{
    coll_comm_t *comm = request->comm;
    TAILQ_REMOVE(&comm->messages, request, entry);
    comm->engine->p2p.pending--;
    complete(comm, request);
}

void queue_complete_collective(coll_comm_t *comm)
{
    coll_request_t *request = TAILQ_FIRST(&comm->collectives);
    TAILQ_REMOVE(&comm->collectives, request, entry);
    comm->running = false;
    if (comm->run.route.pins)
        run_release(&comm->run);
    if (TAILQ_EMPTY(&comm->collectives)) {
        TAILQ_REMOVE(&comm->engine->active, comm, active_entry);
        if (comm->run.pool)
            fabric_return_pool(&comm->engine->fabric, comm->run.pool);
        comm->run.pool = NULL;
    }
    complete(comm, request);
}

/* Unmaps the slots that have gone unused for longest. */
static bool cool_one(engine_t *engine)
{
    coll_comm_t *oldest = NULL;
    for (coll_comm_t *comm = TAILQ_FIRST(&engine->comms); comm; comm = TAILQ_NEXT(comm, entry))
        if (comm->node.header && !comm->node.sleepers && TAILQ_EMPTY(&comm->collectives) &&
            (!oldest || comm->serial < oldest->serial))
            oldest = comm;
    if (oldest) {
        node_unmap(&oldest->node);
        engine->warm_count--;
    }
    return oldest;
}

static bool lack(coll_comm_t *comm, const char *what)
{
    char text[128];
    snprintf(text, sizeof text, "cannot map %s: %s%s", what, strerror(errno),
             errno == EFBIG ? "; raise ulimit -f" : "");
    control_fail(comm->engine->control, NULL, COLL_ERR_RESOURCE, text);
    return false;
}

/* Lends the communicator what its collectives need. False if they must wait, or have failed. */
static bool equip(coll_comm_t *comm)
{
    engine_t *engine = comm->engine;
    if (comm->uses_messages && !comm->run.pool &&
        !(comm->run.pool = fabric_lend_pool(&engine->fabric)))
        return lack(comm, "memory for a collective");
    if (comm->node.slots || comm->node.size == 1 || !select_shares_memory(&comm->selector))
        return true;
    if (!comm->node.header) {
        while (engine->warm_count >= WARM_COMMS && cool_one(engine))
            continue;
        if (!node_map(&comm->node))
            return lack(comm, "shared memory");
        engine->warm_count++;
    }
    return node_hold(&comm->node);
}

static void start_run(coll_comm_t *comm, const signature_t *signature, const call_t *call)
{
    comm->running = true;
    run_start(&comm->run, &(buffers_t){signature, call->send, call->recv, call->uneven},
              atomic_load_explicit(&comm->group.log.started, memory_order_relaxed));
}

static void start_next_collective(coll_comm_t *comm)
{
    static const call_t barrier = {.signature.kind = CALL_BARRIER};
    while (!TAILQ_EMPTY(&comm->collectives) && equip(comm)) {
        const call_t *call = &TAILQ_FIRST(&comm->collectives)->call;
        comm->run.stamp = call_log_start(&comm->group.log, comm->run.stamp, &call->signature);
        if (call->signature.refused && ++comm->refusals % REFUSALS_PER_BARRIER == 0)
            call = &barrier;
        if (!call->signature.refused) {
            start_run(comm, &call->signature, call);
            return;
        }
        call_log_count(&comm->group.log.completed);
        queue_complete_collective(comm);
    }
}

static void prepare(coll_comm_t *comm, coll_request_t *request, const call_t *call, bool detached)
{
    request->call = *call;
    request->comm = comm;
    request->serial = comm->serial = ++comm->engine->serial;
    request->status = COLL_OK;
    request->done = false;
    request->detached = detached;
    request->awaited = false;
}

/* Returns whether it is the first. */
static inline bool append_collective(coll_comm_t *comm, coll_request_t *request)
{
    bool first = TAILQ_EMPTY(&comm->collectives);
    TAILQ_INSERT_TAIL(&comm->collectives, request, entry);
    if (first)
        TAILQ_INSERT_TAIL(&comm->engine->active, comm, active_entry);
    return first;
}

void queue_adopt(coll_comm_t *comm, coll_request_t *request, const call_t *call)
{
    prepare(comm, request, call, false);
    append_collective(comm, request);
    start_run(comm, &request->call.signature, call);
    exchange_resume(&comm->run, &comm->run.lanes[0]);
}

void queue_add(coll_comm_t *comm, coll_request_t *request, const call_t *call, bool detached)
{
    engine_t *engine = comm->engine;
    prepare(comm, request, call, detached);
    bool is_message = call->signature.kind >= CALL_SEND;
    coll_status_t status =
        is_message && !comm->group.status ? fabric_open(&engine->fabric) : COLL_OK;
    if (status)
        control_fail(engine->control, NULL, status, coll_last_error());

    status = atomic_load_explicit(&comm->group.status, memory_order_acquire);
    if (status) {
        if (!comm->failure)
            failure_heed_now(engine);
        complete(comm, request);
        request->status = status;
    } else if (is_message) {
        TAILQ_INSERT_TAIL(&comm->messages, request, entry);
        p2p_start(engine, request);
    } else if (append_collective(comm, request)) {
        start_next_collective(comm);
    }
}

void queue_note_move(engine_t *engine, const coll_request_t *request)
{
    for (wait_t *wait = LIST_FIRST(&engine->waits); wait; wait = LIST_NEXT(wait, entry))
        if (request->serial <= wait->serial)
            wait_restart(wait);
}

static void report_dissent(coll_comm_t *comm)
{
    run_t *run = &comm->run;
    char text[ERROR_TEXT_BYTES], call[SIGNATURE_TEXT_BYTES];
    snprintf(text, sizeof text,
             "called %s and expects %zu elements from rank %d, which sends it %zu; each count must "
             "be the same on both sides",
             signature_describe(run->call.signature, call),
             run->call.uneven->output.counts[run->dissent.peer], run->dissent.peer,
             run->dissent.count);
    run->dissent.found = false;
    control_fail(comm->engine->control, &comm->group, COLL_ERR_MISMATCH, text);
}

static inline bool advance_collective(coll_comm_t *comm)
{
    if (comm->withdrawn_at > 0)
        return false;
    if (!comm->running) {
        start_next_collective(comm);
        return comm->running || TAILQ_EMPTY(&comm->collectives);
    }
    progress_t progress = run_advance(&comm->run);
    if (progress == STUCK) {
        if (comm->run.dissent.found)
            report_dissent(comm);
        return false;
    }
    call_log_count(&comm->group.log.collective_moves);
    queue_note_move(comm->engine, TAILQ_FIRST(&comm->collectives));
    if (progress == FINISHED) {
        call_log_count(&comm->group.log.completed);
        queue_complete_collective(comm);
        if (!TAILQ_EMPTY(&comm->collectives))
            start_next_collective(comm);
    }
    return true;
}

static inline bool advance_messages(engine_t *engine)
{
    return (!TAILQ_EMPTY(&engine->p2p.ready) || !LIST_EMPTY(&engine->p2p.unserved)) &&
           p2p_advance(engine);
}

static inline bool advance_requests(engine_t *engine, const coll_comm_t *own, bool *polls)
{
    bool moved = false;
    for (coll_comm_t *comm = TAILQ_FIRST(&engine->active), *next; comm; comm = next) {
        next = TAILQ_NEXT(comm, active_entry);
        if (queue_drives(comm, own)) {
            *polls |= comm->uses_messages;
            moved |= advance_collective(comm);
        }
    }
    return advance_messages(engine) || moved;
}

void queue_advance_new(coll_request_t *request)
{
    if (request->call.signature.kind >= CALL_SEND)
        advance_messages(request->comm->engine);
    else
        advance_collective(request->comm);
}

bool queue_advance(engine_t *engine, const coll_comm_t *own)
{
    bool polls = false, moved = advance_requests(engine, own, &polls);
    /* Polling TCP is a system call, so it comes second, and not at all for shared memory alone. */
    if ((polls || engine->p2p.pending) && engine->fabric.ucx &&
        (!moved || (!TAILQ_EMPTY(&engine->active) && ++engine->passes % PASSES_PER_POLL == 0) ||
         !TAILQ_EMPTY(&engine->p2p.ready))) {
        fabric_progress(&engine->fabric);
        moved |= advance_requests(engine, own, &polls);
    }
    return moved;
}
