#include "libcoll/world/comm.h"

#include <stdlib.h>

static coll_status_t gather_values(coll_comm_t *comm, uint64_t own, uint64_t *all)
{
    call_t call = {
        {1, .kind = CALL_MEM_ALLOC, .dtype = COLL_INT64}, (char *)&own, .recv = (char *)all};
    return engine_call(comm, &call);
}

/* All ranks succeed or none does, and a refusal leaves the communicator usable. */
static coll_status_t allocate(coll_comm_t *comm, size_t bytes, uint64_t *sizes, void **pointer)
{
    const topology_t *topology = &comm->topology;
    int node = topology->node_of[topology->rank];
    uint64_t *values = sizes + topology->size;
    coll_status_t status = gather_values(comm, bytes, sizes);
    if (status)
        return status;
    for (int rank = 0, local = 0; rank < topology->size; rank++)
        if (topology->node_of[rank] == node)
            sizes[local++] = sizes[rank];
    status = gather_values(comm, heap_reserve(&comm->node, sizes), values);
    if (status)
        return status;
    if (!engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    coll_status_t own =
        heap_allocate(&comm->heap, &comm->node, values[topology->leaders[node]], sizes, pointer);
    engine_unlock(comm->engine);

    status = gather_values(comm, own, values);
    if (!status)
        status = own;
    for (int rank = 0; !status && rank < topology->size; rank++)
        if (values[rank])
            status =
                error_set(COLL_ERR_RESOURCE, "rank %d could not allocate its shared memory", rank);
    if (status) {
        comm_release(comm, *pointer, false);
        *pointer = NULL;
    }
    return status;
}

coll_status_t comm_allocate(coll_comm_t *comm, size_t bytes, void **pointer)
{
    uint64_t *values = calloc(2 * (size_t)comm->topology.size, sizeof *values);
    if (!values)
        return engine_fail(comm, COLL_ERR_RESOURCE, "out of memory for coll_mem_alloc");
    coll_status_t status = allocate(comm, bytes, values, pointer);
    free(values);
    return status;
}

coll_status_t comm_release(coll_comm_t *comm, void *pointer, bool detach)
{
    if (!engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    coll_status_t status =
        pointer ? heap_release(&comm->heap, &comm->node, pointer, detach) : COLL_OK;
    engine_unlock(comm->engine);
    return status;
}
