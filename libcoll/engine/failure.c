#include "libcoll/engine/failure.h"

#include "libcoll/engine/queue.h"

/*
 * UCX takes a send back only with the whole connection. So one that has begun must end, which needs
 * the receiver to make some call. After this long the world fails instead.
 */
static const double WITHDRAWAL_SECONDS = 1;

static bool withdraw_transfers(coll_comm_t *comm)
{
    engine_t *engine = comm->engine;
    ucx_t *ucx = engine->fabric.ucx;
    bool idle = true;
    for (lane_t *lane = comm->run.lanes; ucx && lane < comm->run.lanes + LANES; lane++) {
        idle &= ucx_withdraw(ucx, &lane->send);
        idle &= ucx_withdraw(ucx, &lane->receive);
    }
    for (coll_request_t *request = TAILQ_FIRST(&comm->messages); request;
         request = TAILQ_NEXT(request, entry))
        idle &= p2p_withdraw(engine, request);
    return idle;
}

static bool end_requests(coll_comm_t *comm)
{
    engine_t *engine = comm->engine;
    double now = clock_seconds();
    if (comm->withdrawn_at == 0) {
        comm->withdrawn_at = now;
        engine->withdrawing++;
        run_cancel(&comm->run);
    }
    bool idle = withdraw_transfers(comm), late = now > comm->withdrawn_at + WITHDRAWAL_SECONDS;
    if (!idle && late)
        control_spread(engine->control, &comm->group);
    /* A sender can withdraw only if this rank takes in what it has begun to. */
    if (!idle || (engine->fabric.ucx && engine->p2p.absorbing && !late && !queue_is_empty(comm)))
        return false;
    engine->withdrawing--;
    comm->failure = comm->group.status;
    while (!TAILQ_EMPTY(&comm->collectives))
        queue_complete_collective(comm);
    while (!TAILQ_EMPTY(&comm->messages))
        queue_complete_message(TAILQ_FIRST(&comm->messages));
    p2p_drop_strays(engine);
    return true;
}

bool failure_heed_now(engine_t *engine)
{
    engine->heeded = atomic_load(engine->verdicts);
    bool ended = false, lost = atomic_load(engine->status);
    for (coll_comm_t *comm = TAILQ_FIRST(&engine->comms); lost && comm;
         comm = TAILQ_NEXT(comm, entry))
        run_cancel(&comm->run);
    if (lost)
        fabric_close(&engine->fabric);
    for (coll_comm_t *comm = TAILQ_FIRST(&engine->comms); comm; comm = TAILQ_NEXT(comm, entry))
        if (comm->group.status && !comm->failure)
            ended |= end_requests(comm);
    if (lost)
        p2p_free(&engine->p2p);
    return ended;
}

bool failure_heed(engine_t *engine)
{
    unsigned verdicts = atomic_load_explicit(engine->verdicts, memory_order_relaxed);
    return (verdicts != engine->heeded || engine->withdrawing) && failure_heed_now(engine);
}
