#include "libcoll/world/founding.h"

static uint64_t take_region(world_t *world)
{
    size_t bytes = node_region_bytes(world->topology.local_size, world->arena.slot_bytes);
    uint64_t region = world->spare_region;
    world->spare_region = 0;
    if (region || world->topology.local_size == 1)
        return region;
    region = arena_reserve(&world->arena, bytes);
    return arena_may_reach(region + bytes) ? region : 0;
}

bool founding_begin(coll_comm_t *parent, bool brings_region, founding_t *own)
{
    engine_t *engine = parent->engine;
    if (!engine_lock(engine))
        return false;
    *own = (founding_t){++engine->serial, brings_region ? take_region(world_of(parent)) : 0,
                        parent->timeout};
    engine->forming++;
    control_count_forming(engine->control, +1);
    engine_unlock(engine);
    return true;
}

coll_status_t founding_create(coll_comm_t *parent, comm_spec_t *spec, uint64_t serial,
                              coll_comm_t **result)
{
    spec->id = hash_step(hash_step(parent->group.id, (uint64_t)spec->members[0].rank), serial) | 1;
    coll_status_t status = comm_create(world_of(parent), spec, result);
    return status ? engine_fail(parent, COLL_ERR_RESOURCE, coll_last_error()) : COLL_OK;
}

void founding_end(coll_comm_t *parent, const founding_t *own, const coll_comm_t *made)
{
    engine_t *engine = parent->engine;
    if (!engine_lock(engine))
        return;
    if (made && own->region && (made->node.rank != 0 || made->node.size == 1))
        world_of(parent)->spare_region = own->region;
    engine->forming--;
    control_count_forming(engine->control, -1);
    if (engine->p2p.has_strays)
        p2p_drop_strays(engine);
    engine_unlock(engine);
}
