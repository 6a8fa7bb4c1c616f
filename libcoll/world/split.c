/* A split is one allgather, and then a list of ranks. */
#include "libcoll/world/founding.h"

#include <stdlib.h>

typedef struct {
    int32_t colour, key;
    int32_t rank, unused;
    uint64_t serial, region;
} entry_t;

static int by_key_then_rank(const void *left, const void *right)
{
    const entry_t *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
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
    return founding_create(comm, &spec, entries[0].serial, result);
}

coll_status_t comm_split(coll_comm_t *comm, int colour, int key, coll_comm_t **result)
{
    /* No rank knows yet whether it will be the first of its node, so each brings a region. */
    founding_t founding;
    if (!founding_begin(comm, colour >= 0, &founding))
        return COLL_ERR_ARGUMENT;
    entry_t own = {colour, key, comm->topology.rank, 0, founding.serial, founding.region};
    entry_t *entries = calloc((size_t)comm->topology.size, sizeof *entries + sizeof(comm_member_t));
    call_t call = {{sizeof own, .kind = CALL_SPLIT}, (const char *)&own, .recv = (char *)entries};
    coll_status_t status =
        entries ? engine_call(comm, &call)
                : engine_fail(comm, COLL_ERR_RESOURCE, "out of memory for coll_split");
    if (entries && !status && colour >= 0)
        status = join(comm, &own, entries, founding.timeout, result);
    free(entries);
    founding_end(comm, &founding, *result);
    return status;
}
