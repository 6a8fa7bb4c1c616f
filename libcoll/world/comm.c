#include "libcoll/world/comm.h"

#include <stdlib.h>
#include <unistd.h>

/* Members share memory where they do in the world, if the first of them has brought a region. */
static bool create_topology(const world_t *world, const comm_spec_t *spec, topology_t *topology)
{
    int *leader_of = calloc((size_t)spec->size + (size_t)world->topology.nodes, sizeof(int));
    if (!leader_of)
        return false;
    int *first_on = leader_of + spec->size; /* by node, counted from 1 */
    for (int rank = 0; rank < spec->size; rank++) {
        int *first = &first_on[world->topology.node_of[spec->members[rank].rank]];
        if (!*first)
            *first = rank + 1;
        leader_of[rank] = spec->members[*first - 1].region ? *first - 1 : rank;
    }
    bool made = topology_create(topology, spec->rank, spec->size, leader_of);
    const rails_t *rails = &world->engine.fabric.rails;
    for (int rank = 0; rails->teams > 1 && rank < spec->size; rank++)
        leader_of[rank] = rails->team_of[spec->members[rank].rank];
    if (made && rails->teams > 1)
        topology_order_carriers(topology, leader_of, rails->teams);
    free(leader_of);
    return made;
}

static void free_parts(coll_comm_t *comm)
{
    topology_destroy(&comm->topology);
    free(comm->ranks);
    free(comm->left_out);
    free(comm->run.sources);
    free(comm);
}

static coll_comm_t *allocate(const world_t *world, const comm_spec_t *spec)
{
    coll_comm_t *comm = calloc(1, sizeof *comm);
    if (!comm)
        return NULL;
    if (create_topology(world, spec, &comm->topology) &&
        (comm->ranks = calloc((size_t)spec->size, sizeof *comm->ranks)) &&
        (comm->run.sources = calloc(2 * (size_t)comm->topology.local_size, sizeof(void *))))
        return comm;
    free_parts(comm);
    return NULL;
}

static void furnish(world_t *world, const comm_spec_t *spec, coll_comm_t *comm)
{
    const topology_t *topology = &comm->topology;
    uint64_t region = spec->members[topology->leaders[topology->node_of[spec->rank]]].region;
    for (int rank = 0; rank < spec->size; rank++)
        comm->ranks[rank] = spec->members[rank].rank;
    comm->timeout = spec->timeout;
    comm->group.id = spec->id;
    comm->group.rank = spec->rank;
    comm->group.split = spec->split;
    comm->node =
        node_create(&world->arena, region == FIRST_REGION ? (uint64_t)getpagesize() : region,
                    topology->local_size, topology->local_rank);
    selector_init(&comm->selector, topology, &world->settings, comm->node.slot_bytes,
                  world->crowded);
    comm->selector.links = fabric_links(&world->engine.fabric);
    comm->uses_messages = select_uses_messages(&comm->selector);

    run_t *run = &comm->run;
    run->selector = &comm->selector;
    run->node = &comm->node;
    run->heap = &comm->heap;
    run->targets = (void **)run->sources + topology->local_size;
    run->logs = world->settings.log;
    run->stamp = spec->id;
    run->reducer.level = world->level;
    run->reducer.ranks = spec->size;
}

coll_status_t comm_create(world_t *world, const comm_spec_t *spec, coll_comm_t **result)
{
    engine_t *engine = &world->engine;
    coll_comm_t *comm = allocate(world, spec);
    if (!comm)
        return error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
    furnish(world, spec, comm);
    coll_status_t status = engine_lock(engine) ? COLL_OK : COLL_ERR_ARGUMENT;
    if (!status) {
        if (comm->uses_messages && !*engine->status)
            status = fabric_open(&engine->fabric);
        if (!status) {
            comm->run.route =
                (route_t){engine->fabric.ucx, comm->ranks, fabric_connect, &engine->fabric,
                          comm->uses_messages && engine->fabric.rails.pins};
            engine_attach(engine, comm);
            world->open_comms++;
            world->references++;
        }
        engine_unlock(engine);
    }
    if (status)
        free_parts(comm);
    else
        *result = comm;
    return status;
}

/* The control tree runs through this rank, so it stays until all have finished with the world. */
static void leave_world(world_t *world, coll_comm_t *comm)
{
    engine_t *engine = &world->engine;
    if (comm->failure) {
        control_desert(engine->control, &comm->group);
    } else {
        comm->failure = engine_take_leave(engine, comm->timeout);
        if (comm->failure)
            comm->group.verdict = control_world(engine->control)->verdict;
    }
    world_close(world);
}

coll_status_t comm_finalize(coll_comm_t *comm)
{
    world_t *world = world_of(comm);
    if (!engine_lock(&world->engine))
        return COLL_ERR_ARGUMENT;
    engine_detach(comm);
    heap_destroy(&comm->heap, &comm->node);
    if (--world->open_comms == 0)
        leave_world(world, comm);
    coll_status_t status = comm->failure;
    if (status)
        engine_explain(comm, &(signature_t){.kind = CALL_FINALIZE}, status);
    comm->finalized = true;
    bool last = comm->lent_requests == 0;
    engine_unlock(&world->engine);
    if (last)
        comm_free(comm);
    return status;
}

void comm_free(coll_comm_t *comm)
{
    world_t *world = world_of(comm);
    free_parts(comm);
    if (atomic_fetch_sub(&world->references, 1) == 1)
        world_free(world);
}
