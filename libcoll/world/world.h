/*
 * The ranks that one coll_init or coll_shrink has joined, with all that their communicators share.
 * It fails as one when a rank or a link is lost.
 */
#ifndef COLL_WORLD_WORLD_H
#define COLL_WORLD_WORLD_H

#include "libcoll/engine/engine.h"

typedef struct {
    engine_t engine;
    settings_t settings;
    arena_t arena;
    topology_t topology;
    bool crowded;
    simd_level_t level;
    uint64_t spare_region; /* reserved for a split, and not needed by it */

    /* It ends with the last communicator, and is freed with the last request. */
    int open_comms;
    _Atomic int references;
} world_t;

static inline world_t *world_of(const coll_comm_t *comm)
{
    return CONTAINER_OF(comm->engine, world_t, engine);
}

/*
 * Takes over a control that has joined, also on failure. Finds the nodes, prepares the transports,
 * and makes the communicator of all ranks. Collective.
 */
coll_status_t world_create(control_t *control, const settings_t *settings, coll_comm_t **comm);

/* With the lock, after the last communicator: closes all that reaches other ranks. */
void world_close(world_t *world);
void world_free(world_t *world);

#endif
