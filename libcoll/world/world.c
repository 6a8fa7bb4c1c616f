#include "libcoll/world/world.h"

#include "libcoll/transport/locals.h"
#include "libcoll/world/comm.h"
#include "libcoll/world/network.h"

#include <stdlib.h>
#include <unistd.h>

static coll_status_t out_of_memory(void)
{
    return error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
}

static coll_status_t find_locals(world_t *world, locals_card_t *cards, int *leader_of)
{
    control_t *control = world->engine.control;
    int rank = control_rank(control), size = control_size(control);
    locals_card_t card;
    int listener = locals_listen(&world->settings, &card);
    world->arena.slot_bytes = card.slot_bytes;
    coll_status_t status = control_allgather(control, &card, sizeof card, cards);
    if (!status) {
        int error = locals_invite(cards, rank, size, &world->arena);
        /* Also a barrier: after it, every invitation waits in its socket. */
        status = control_allgather(control, &error, sizeof error, leader_of);
        for (int r = 0; !status && r < size; r++)
            cards[r].error = cards[r].error ? cards[r].error : leader_of[r];
    }
    if (status) {
        if (listener >= 0)
            close(listener);
        return status;
    }
    int leader = locals_accept(cards, rank, size, listener, &world->arena);
    arena_tell_binding(&world->arena);
    status = control_allgather(control, &leader, sizeof leader, leader_of);
    if (!status)
        locals_settle(cards, rank, size, leader_of);
    return status;
}

static coll_status_t find_nodes(world_t *world)
{
    int rank = control_rank(world->engine.control), size = control_size(world->engine.control);
    locals_card_t *cards = calloc((size_t)size, sizeof *cards);
    int *leader_of = calloc((size_t)size, sizeof *leader_of);
    coll_status_t status =
        cards && leader_of ? find_locals(world, cards, leader_of) : out_of_memory();
    if (!status && !topology_create(&world->topology, rank, size, leader_of))
        status = out_of_memory();
    free(cards);
    free(leader_of);
    if (status)
        return status;
    world->arena.cache_share = arena_cache_share(world->topology.local_size);
    world->crowded = arena_is_crowded(&world->arena, world->topology.local_size);
    return COLL_OK;
}

static coll_status_t create_first_comm(world_t *world, coll_comm_t **comm)
{
    const topology_t *topology = &world->topology;
    comm_member_t *members = calloc((size_t)topology->size, sizeof *members);
    if (!members)
        return out_of_memory();
    for (int rank = 0; rank < topology->size; rank++)
        members[rank] = (comm_member_t){rank, FIRST_REGION};
    comm_spec_t spec = {control_id(world->engine.control), members, topology->size, topology->rank,
                        world->settings.timeout,           false};
    coll_status_t status = comm_create(world, &spec, comm);
    free(members);
    return status;
}

static void log_world(const world_t *world)
{
    static const char *const levels[] = {"portable", "AVX2", "AVX-512"};
    const topology_t *topology = &world->topology;
    const rails_t *rails = &world->engine.fabric.rails;
    log_info(topology->rank, "%d ranks on %d nodes; shared memory among %d here, %s kernels",
             topology->size, topology->nodes, topology->local_size, levels[world->level]);
    if (rails->rdma && !rails->pins)
        log_info(topology->rank, "ulimit -l is too low to register buffers, so RDMA copies them");
}

coll_status_t world_create(control_t *control, const settings_t *settings, coll_comm_t **comm)
{
    world_t *world = calloc(1, sizeof *world);
    if (!world) {
        control_fail(control, NULL, out_of_memory(), coll_last_error());
        control_close(control);
        return COLL_ERR_RESOURCE;
    }
    world->settings = *settings;
    world->level = reduce_level(settings->simd_cap);
    engine_init(&world->engine, control, settings);
    world->engine.fabric.topology = &world->topology;
    coll_status_t status = find_nodes(world);
    if (!status)
        status = network_choose(world);
    if (!status)
        status = create_first_comm(world, comm);
    if (status) {
        control_fail(control, NULL, status, coll_last_error());
        world_close(world);
        world_free(world);
    } else if (settings->log) {
        log_world(world);
    }
    return status;
}

void world_close(world_t *world)
{
    engine_stop(&world->engine);
    control_close(world->engine.control);
    arena_close(&world->arena);
}

void world_free(world_t *world)
{
    engine_destroy(&world->engine);
    topology_destroy(&world->topology);
    free(world->engine.fabric.rails.team_of);
    free(world);
}
