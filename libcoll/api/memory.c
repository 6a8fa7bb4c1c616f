#include "libcoll/api/check.h"
#include "libcoll/engine/engine.h"

#include <stdlib.h>

static coll_status_t gather_values(coll_comm_t *comm, uint64_t own, uint64_t *all)
{
    call_t call = {{1, .kind = CALL_MEM_ALLOC, .dtype = COLL_INT64}, (char *)&own, (char *)all, 0};
    return engine_call(comm, &call);
}

/* All ranks succeed or none does, and a refusal leaves the communicator usable. */
static coll_status_t allocate(coll_comm_t *comm, size_t bytes, uint64_t *values, void **pointer)
{
    const topology_t *topology = &comm->topology;
    coll_status_t status = gather_values(comm, bytes, values);
    if (status)
        return status;
    for (int rank = 0, local = 0; rank < topology->size; rank++)
        if (topology->node_of[rank] == topology->node_of[topology->rank])
            values[local++] = values[rank];
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    coll_status_t own = heap_allocate(&comm->heap, &comm->node, values, pointer);
    engine_unlock(comm);

    status = gather_values(comm, own, values);
    if (!status)
        status = own;
    for (int rank = 0; !status && rank < topology->size; rank++)
        if (values[rank])
            status =
                error_set(COLL_ERR_RESOURCE, "rank %d could not allocate its shared memory", rank);
    if (status) {
        coll_mem_free(comm, *pointer);
        *pointer = NULL;
    }
    return status;
}

coll_status_t coll_mem_alloc(coll_comm_t *comm, size_t bytes, void **pointer)
{
    if (pointer)
        *pointer = NULL;
    if (!comm)
        return refuse_null("coll_mem_alloc");
    if (!pointer)
        return call_refuse(comm, &(call_t){.signature.kind = CALL_MEM_ALLOC}, REFUSED_NULL);
    uint64_t *values = calloc((size_t)comm->topology.size, sizeof *values);
    if (!values) {
        error_record("out of memory for coll_mem_alloc");
        return engine_fail(comm, COLL_ERR_RESOURCE, coll_last_error());
    }
    coll_status_t status = allocate(comm, bytes, values, pointer);
    free(values);
    return status;
}

coll_status_t coll_mem_free(coll_comm_t *comm, void *pointer)
{
    if (!comm)
        return refuse_null("coll_mem_free");
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    coll_status_t status = COLL_OK;
    if (pointer && !heap_free(&comm->heap, &comm->node, pointer))
        status = error_set(COLL_ERR_ARGUMENT,
                           "coll_mem_free was given memory that is not, or no longer, from "
                           "coll_mem_alloc on this communicator");
    engine_unlock(comm);
    return status;
}
