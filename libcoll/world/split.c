/* A split is one allgather, and then a list of ranks. */
#include "libcoll/world/comm.h"

#include <stdlib.h>

typedef struct {
    int32_t colour, key;
    int32_t rank, unused;
    uint64_t serial; /* with the rank, unique in the world */
    uint64_t region;
} entry_t;

static int by_key_then_rank(const void *left, const void *right)
{
    const entry_t *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* No rank knows yet whether it will be the first of its node, so each brings a region. */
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

static coll_status_t join(coll_comm_t *comm, const entry_t *own, entry_t *entries, double timeout,
                          coll_comm_t **result)
{
    comm_member_t *members = (comm_member_t *)(entries + comm->topology.size);
    comm_spec_t spec = {.members = members, .timeout = timeout, .split = true};
    for (int rank = 0; rank < comm->topology.size; rank++)
        if (entries[rank].colour == own->colour)
            entries[spec.size++] = entries[rank];
    qsort(entries, (size_t)spec.size, sizeof *entries, by_key_then_rank);
    for (int rank = 0; rank < spec.size; rank++) {
        members[rank] = (comm_member_t){comm->ranks[entries[rank].rank], entries[rank].region};
        if (entries[rank].rank == own->rank)
            spec.rank = rank;
    }
    spec.id =
        hash_step(hash_step(comm->group.id, (uint64_t)members[0].rank), entries[0].serial) | 1;
    coll_status_t status = comm_create(world_of(comm), &spec, result);
    return status ? engine_fail(comm, COLL_ERR_RESOURCE, coll_last_error()) : COLL_OK;
}

coll_status_t comm_split(coll_comm_t *comm, int colour, int key, coll_comm_t **result)
{
    world_t *world = world_of(comm);
    if (!engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    entry_t own = {colour,
                   key,
                   comm->topology.rank,
                   0,
                   ++comm->engine->serial,
                   colour < 0 ? 0 : take_region(world)};
    double timeout = comm->timeout;
    engine_unlock(comm->engine);

    entry_t *entries = calloc((size_t)comm->topology.size, sizeof *entries + sizeof(comm_member_t));
    if (!entries)
        return engine_fail(comm, COLL_ERR_RESOURCE, "out of memory for coll_split");
    call_t call = {{sizeof own, .kind = CALL_SPLIT}, (const char *)&own, .recv = (char *)entries};
    coll_status_t status = engine_call(comm, &call);
    if (!status && colour >= 0)
        status = join(comm, &own, entries, timeout, result);
    free(entries);
    const node_t *node = *result ? &(*result)->node : NULL;
    if (node && own.region && (node->rank != 0 || node->size == 1) && engine_lock(comm->engine)) {
        world->spare_region = own.region;
        engine_unlock(comm->engine);
    }
    return status;
}
