#include "libcoll/engine/fabric.h"

#include "libcoll/base/descriptors.h"
#include "libcoll/base/locked.h"
#include "libcoll/transport/ports.h"

#include <stdlib.h>
#include <sys/mman.h>

/* UCX aborts at some of the points where it can run out. A worker takes a few for each device. */
enum { WORKER_DESCRIPTORS = 32 };
#define OUT_OF_DESCRIPTORS "out of descriptors for UCX; raise ulimit -n, or look for a leak"

/* Its pages cost nothing until a plan uses them. */
static char *map_pool(void)
{
    void *pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pool == MAP_FAILED ? NULL : pool;
}

coll_status_t fabric_open(fabric_t *fabric)
{
    if (fabric->ucx)
        return COLL_OK;
    rails_t *rails = &fabric->rails;
    rail_range_t team = rails_of_team(rails);
    int workers = rails->count ? team.count + (team.first > 0) : 1;
    vigil_t *vigil = control_vigil(fabric->control);
    if (!descriptors_left(WORKER_DESCRIPTORS * workers))
        return error_set(COLL_ERR_RESOURCE, OUT_OF_DESCRIPTORS);
    coll_status_t status =
        rails->count ? COLL_OK : ports_choose_alone(&fabric->interfaces, vigil, rails);
    if (!status)
        status =
            ucx_create(rails, control_size(fabric->control), vigil, fabric->handlers, &fabric->ucx);
    if (status)
        return status;
    size_t bytes;
    const void *address = ucx_address(fabric->ucx, &bytes);
    return control_publish(fabric->control, address, bytes);
}

void fabric_close(fabric_t *fabric)
{
    ucx_destroy(fabric->ucx);
    fabric->ucx = NULL;
}

void fabric_destroy(fabric_t *fabric)
{
    while (fabric->spare_count)
        munmap(fabric->spare_pools[--fabric->spare_count], POOL_BYTES);
}

/* Ranks on one host have not agreed on their rail, so it must not change their plans. */
links_t fabric_links(const fabric_t *fabric)
{
    const rails_t *rails = &fabric->rails;
    if (!rails->names[0])
        return (links_t){1, 1, false};
    return (links_t){rails->count, rails->teams, rails->rdma};
}

/* Only a node's lowest rank looks, and only once. */
static void tell_slow_neighbour(const fabric_t *fabric, int peer)
{
    static atomic_bool looked;
    const topology_t *topology = fabric->topology;
    if (peer == topology->rank || topology->leaders[topology->node_of[peer]] != topology->rank ||
        getenv("UCX_TLS") || atomic_exchange(&looked, true))
        return;
    char transport[128];
    ucx_describe(fabric->ucx, peer, transport, sizeof transport);
    if (strncmp(transport, "tcp", strlen("tcp")) == 0)
        log_notice("messages within the host of rank %d use %s, which is much slower than shared "
                   "memory; UCX needs a roomy /dev/shm, and ranks in the host's own namespaces",
                   topology->rank, transport);
}

bool fabric_connect(void *context, int peer)
{
    fabric_t *fabric = context;
    if (ucx_connected(fabric->ucx, peer))
        return true;
    size_t bytes;
    int rank = control_rank(fabric->control);
    const void *address =
        peer == rank ? ucx_address(fabric->ucx, &bytes) : control_lookup(fabric->control, peer);
    if (!descriptors_left(CONNECTION_DESCRIPTORS))
        control_fail(fabric->control, NULL, COLL_ERR_RESOURCE, OUT_OF_DESCRIPTORS);
    else if (address)
        ucx_connect(fabric->ucx, peer, address);
    if (!ucx_connected(fabric->ucx, peer))
        return false;
    tell_slow_neighbour(fabric, peer);
    if (fabric->logs) {
        char transport[256];
        ucx_describe(fabric->ucx, peer, transport, sizeof transport);
        log_info(rank, "messages to rank %d use %s", peer, transport);
    }
    return true;
}

void fabric_progress(fabric_t *fabric)
{
    int peer;
    /* A peer's first message makes UCX open files, and abort if it cannot. */
    if (atomic_load_explicit(&control_world(fabric->control)->status, memory_order_relaxed) &&
        !descriptors_left(CONNECTION_DESCRIPTORS))
        return;
    ucx_progress(fabric->ucx);
    const char *failure = ucx_failure(fabric->ucx, &peer);
    if (failure && peer == LOCKED_MEMORY) {
        char text[ERROR_TEXT_BYTES] = "";
        error_append(text, sizeof text, "UCX needs more locked memory (%s); " LOCKED_CURE, failure);
        control_fail(fabric->control, NULL, COLL_ERR_RESOURCE, text);
    } else if (failure) {
        control_transport_failed(fabric->control, peer, failure);
    }
}

char *fabric_lend_pool(fabric_t *fabric)
{
    return fabric->spare_count ? fabric->spare_pools[--fabric->spare_count] : map_pool();
}

void fabric_return_pool(fabric_t *fabric, char *pool)
{
    if (fabric->spare_count < SPARE_POOLS)
        fabric->spare_pools[fabric->spare_count++] = pool;
    else
        munmap(pool, POOL_BYTES);
}
