#include "libcoll/engine/fabric.h"

#include "libcoll/base/descriptors.h"

#include <stdlib.h>

/* UCX aborts at some of the points where it can run out. A worker takes a few for each device. */
enum { WORKER_DESCRIPTORS = 32 };
#define OUT_OF_DESCRIPTORS "out of descriptors for UCX; raise ulimit -n, or look for a leak"

coll_status_t fabric_open(coll_comm_t *comm)
{
    if (comm->ucx)
        return COLL_OK;
    if (!descriptors_left(WORKER_DESCRIPTORS))
        return error_set(COLL_ERR_RESOURCE, OUT_OF_DESCRIPTORS);
    coll_status_t status =
        ucx_create(&comm->devices, comm->topology.size, comm->pool, POOL_BYTES, &comm->ucx);
    if (status)
        return status;
    size_t bytes;
    const void *address = ucx_address(comm->ucx, &bytes);
    return control_publish(comm->control, address, bytes);
}

/* Only a node's lowest rank looks, and only once. */
static void tell_slow_neighbour(coll_comm_t *comm, int peer)
{
    static atomic_bool looked;
    const topology_t *topology = &comm->topology;
    if (peer == topology->rank || topology->leaders[topology->node_of[peer]] != topology->rank ||
        getenv("UCX_TLS") || atomic_exchange(&looked, true))
        return;
    char transport[128];
    ucx_describe(comm->ucx, peer, transport, sizeof transport);
    if (strncmp(transport, "tcp", strlen("tcp")) == 0)
        log_notice("messages within the host of rank %d use %s, which is much slower than shared "
                   "memory; UCX needs a roomy /dev/shm, and ranks in the host's own namespaces",
                   topology->rank, transport);
}

bool fabric_connect(coll_comm_t *comm, int peer)
{
    if (ucx_connected(comm->ucx, peer))
        return true;
    size_t bytes;
    const void *address = peer == comm->topology.rank ? ucx_address(comm->ucx, &bytes)
                                                      : control_lookup(comm->control, peer);
    if (!descriptors_left(CONNECTION_DESCRIPTORS))
        control_fail(comm->control, COLL_ERR_RESOURCE, OUT_OF_DESCRIPTORS);
    else if (address)
        ucx_connect(comm->ucx, peer, address);
    if (!ucx_connected(comm->ucx, peer))
        return false;
    tell_slow_neighbour(comm, peer);
    if (comm->settings.log) {
        char transport[128];
        ucx_describe(comm->ucx, peer, transport, sizeof transport);
        log_info(comm->topology.rank, "messages to rank %d use %s", peer, transport);
    }
    return true;
}

void fabric_progress(coll_comm_t *comm)
{
    int peer;
    /* A peer's first message makes UCX open files, and abort if it cannot. */
    if (atomic_load_explicit(comm->verdict, memory_order_relaxed) &&
        !descriptors_left(CONNECTION_DESCRIPTORS))
        return;
    ucx_progress(comm->ucx);
    const char *failure = ucx_failure(comm->ucx, &peer);
    if (failure)
        control_link_failed(comm->control, peer, failure);
}
