#include "libcoll/engine/wait.h"

#include "libcoll/engine/queue.h"

static const double REPORT_SECONDS = 0.005, SURVEY_SECONDS = 0.1;

/* A wait in shared memory leaves UCX alone at first. But a peer may be held up in a small send. */
static const double DEAF_SECONDS = 0.001;

static void describe_collective(const coll_comm_t *comm, stall_t *stall)
{
    stall->wait.kind = WAIT_COLLECTIVE;
    stall->wait.call = TAILQ_FIRST(&comm->collectives)->call.signature;
    stall->wait.number = atomic_load(&comm->group.log.started);
    for (const lane_t *lane = comm->run.lanes; lane < comm->run.lanes + LANES; lane++) {
        if (!lane->stage || !lane->stage->algorithm ||
            (lane->stage->shards && lane->shards.own == NOBODY))
            continue;
        if (lane->receive.pending)
            stall->recv_peer = lane->receive.peer;
        if (lane->step.to != NOBODY &&
            (lane->send.pending || (!lane->receive.pending && !lane_is_in_node(lane))))
            stall->send_peer =
                comm->ranks[stage_peer(lane->stage, lane->shards.own, lane->step.to)];
    }
}

/* Without a request, the oldest stands for all. So does the running collective for later ones. */
static stall_t describe(const coll_comm_t *comm, const coll_request_t *request, double since)
{
    stall_t stall = {{.peer = NOBODY}, since, comm->timeout, NOBODY, NOBODY};
    if (request ? request->call.signature.kind < CALL_SEND : !TAILQ_EMPTY(&comm->collectives)) {
        describe_collective(comm, &stall);
        return stall;
    }
    if (!request)
        request = TAILQ_FIRST(&comm->messages);
    stall.wait = (waiting_t){.call = request->call.signature,
                             .peer = request->message.peer,
                             .tag = request->call.tag,
                             .kind = WAIT_MESSAGE,
                             .throttled = request->message.throttled};
    *(stall.wait.call.kind == CALL_SEND ? &stall.send_peer : &stall.recv_peer) = stall.wait.peer;
    return stall;
}

static bool is_pending(const wait_t *wait)
{
    return wait->request ? !wait->request->done : !queue_is_empty(wait->comm);
}

/* The control hears of one wait for each communicator: the longest of a blocked thread. */
static bool is_outdone(const wait_t *wait)
{
    for (const wait_t *other = LIST_FIRST(&wait->comm->engine->waits); other;
         other = LIST_NEXT(other, entry))
        if (other->comm == wait->comm && other->reported && !other->polls &&
            (other->since < wait->since || wait->polls))
            return true;
    return false;
}

void wait_note_idle(wait_t *wait, double now)
{
    coll_comm_t *comm = wait->comm;
    if (wait->since == 0)
        wait->since = now;
    if (now - wait->since >= DEAF_SECONDS && comm->engine->fabric.ucx && !comm->uses_messages &&
        !comm->engine->p2p.pending)
        fabric_progress(&comm->engine->fabric);
    if (now - wait->since < REPORT_SECONDS || now - wait->reported_at < REPORT_SECONDS ||
        !is_pending(wait) || is_outdone(wait))
        return;
    if (comm->serial > wait->serial && comm->serial != wait->bypassed_by) {
        wait->bypassed_by = comm->serial;
        wait->bypassed_at = now;
    }
    stall_t stall = describe(comm, wait->request, wait->since);
    stall.wait.bypassed = wait->bypassed_by && now - wait->bypassed_at < comm->timeout;
    wait->reported = true;
    wait->reported_at = now;
    control_stalled(comm->engine->control, &comm->group, &stall);
}

void wait_poll(coll_request_t *request)
{
    coll_comm_t *comm = request->comm;
    wait_t *wait = &comm->poll;
    if (!wait->comm) {
        wait_begin(wait, comm, request);
        wait->polls = true;
        wait->poller = pthread_self();
        comm->engine->pollers++;
    }
    wait_note_idle(wait, clock_seconds());
}

void wait_end_polls(engine_t *engine)
{
    for (wait_t *wait = LIST_FIRST(&engine->waits), *next; wait; wait = next) {
        next = LIST_NEXT(wait, entry);
        if (wait->polls && pthread_equal(wait->poller, pthread_self()))
            wait_end(engine, wait);
    }
}

void wait_survey(engine_t *engine, double now)
{
    if (now - engine->surveyed_at < SURVEY_SECONDS)
        return;
    engine->surveyed_at = now;
    for (coll_comm_t *comm = TAILQ_FIRST(&engine->comms); comm; comm = TAILQ_NEXT(comm, entry)) {
        if (comm->waiters || queue_is_empty(comm))
            continue;
        uint64_t moves = group_moves(&comm->group);
        if (comm->background.since == 0 || moves != comm->background.moves) {
            comm->background.moves = moves;
            comm->background.since = now;
        }
        stall_t stall = describe(comm, NULL, comm->background.since);
        stall.wait.background = true;
        control_stalled(engine->control, &comm->group, &stall);
    }
}
