#include "libcoll/world/setup.h"

#include "libcoll/engine/fabric.h"
#include "libcoll/transport/locals.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static coll_status_t out_of_memory(void)
{
    return error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
}

coll_comm_t *comm_create(const settings_t *settings)
{
    coll_comm_t *comm = calloc(1, sizeof *comm);
    /* Its pages cost nothing until a plan with messages uses them. */
    void *pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!comm || pool == MAP_FAILED) {
        if (pool != MAP_FAILED)
            munmap(pool, POOL_BYTES);
        free(comm);
        out_of_memory();
        return NULL;
    }
    pthread_mutex_init(&comm->lock, NULL);
    pthread_cond_init(&comm->work, NULL);
    comm->pool = pool;
    comm->settings = *settings;
    return comm;
}

static coll_status_t find_locals(coll_comm_t *comm, locals_card_t *cards, int *leader_of)
{
    int rank = control_rank(comm->control), size = control_size(comm->control);
    locals_card_t card;
    int listener = locals_listen(&comm->settings, &card);
    coll_status_t status = control_allgather(comm->control, &card, sizeof card, cards);
    if (!status) {
        int error = locals_invite(cards, rank, size, &comm->node);
        /* Also a barrier: after it, every invitation waits in its socket. */
        status = control_allgather(comm->control, &error, sizeof error, leader_of);
        for (int r = 0; !status && r < size; r++)
            cards[r].error = cards[r].error ? cards[r].error : leader_of[r];
    }
    if (status) {
        if (listener >= 0)
            close(listener);
        return status;
    }
    int leader = locals_accept(cards, rank, size, listener, &comm->node);
    if (!comm->node.header && !node_map(&comm->node, -1, 1, card.slot_bytes))
        return out_of_memory();
    node_tell_binding(&comm->node);
    status = control_allgather(comm->control, &leader, sizeof leader, leader_of);
    if (!status)
        locals_settle(cards, rank, size, leader_of);
    return status;
}

static coll_status_t find_nodes(coll_comm_t *comm)
{
    int rank = control_rank(comm->control), size = control_size(comm->control);
    locals_card_t *cards = calloc((size_t)size, sizeof *cards);
    int *leader_of = calloc((size_t)size, sizeof *leader_of);
    coll_status_t status =
        cards && leader_of ? find_locals(comm, cards, leader_of) : out_of_memory();
    if (!status && !topology_create(&comm->topology, rank, size, leader_of))
        status = out_of_memory();
    free(cards);
    free(leader_of);
    if (status)
        return status;

    comm->node.size = comm->topology.local_size;
    comm->node.rank = comm->topology.local_rank;
    comm->sources = calloc((size_t)comm->node.size, sizeof *comm->sources);
    comm->targets = calloc((size_t)comm->node.size, sizeof *comm->targets);
    return comm->sources && comm->targets ? COLL_OK : out_of_memory();
}

static coll_status_t choose_devices(coll_comm_t *comm)
{
    net_address_t *addresses;
    int count, card_count = comm->topology.nodes > 1 ? comm->topology.size : 0;
    coll_status_t status =
        net_list(comm->settings.loopback ? "" : comm->settings.net, &addresses, &count);
    if (status)
        return status;
    devices_card_t card, *cards = NULL;
    devices_card(addresses, count, locals_host(), &card);
    if (card_count) {
        cards = calloc((size_t)card_count, sizeof *cards);
        status =
            cards ? control_allgather(comm->control, &card, sizeof card, cards) : out_of_memory();
    }
    if (!status) {
        devices_choose(addresses, count, card.host, cards, card_count, &comm->devices);
        devices_add_rdma(&comm->devices);
    }
    free(cards);
    free(addresses);
    return status;
}

static coll_status_t connect_transports(coll_comm_t *comm)
{
    coll_status_t status = find_nodes(comm);
    if (!status)
        status = choose_devices(comm);
    if (status)
        return status;
    selector_init(&comm->selector, &comm->topology, &comm->settings, comm->node.slot_bytes,
                  node_is_crowded(&comm->node));
    return select_uses_messages(&comm->selector) ? fabric_open(comm) : COLL_OK;
}

coll_status_t comm_connect(coll_comm_t *comm)
{
    static const char *const levels[] = {"portable", "AVX2", "AVX-512"};
    comm->verdict = control_verdict(comm->control);
    comm->run.stamp = control_id(comm->control);
    comm->run.reducer.level = reduce_level(comm->settings.simd_cap);
    comm->run.reducer.ranks = control_size(comm->control);
    coll_status_t status = connect_transports(comm);
    if (status)
        control_fail(comm->control, status, coll_last_error());
    else if (comm->settings.log)
        log_info(comm->topology.rank,
                 "%d ranks on %d nodes; shared memory among %d here, %s kernels, devices %s",
                 comm->topology.size, comm->topology.nodes, comm->topology.local_size,
                 levels[comm->run.reducer.level], comm->devices.names);
    return status;
}

void comm_disconnect(coll_comm_t *comm)
{
    static const _Atomic int no_verdict = COLL_OK;
    comm->verdict = &no_verdict;
    ucx_destroy(comm->ucx);
    comm->ucx = NULL;
    if (comm->control)
        control_close(comm->control);
    comm->control = NULL;
    heap_destroy(&comm->heap);
    node_unmap(&comm->node);
}

void comm_destroy(coll_comm_t *comm)
{
    if (!comm)
        return;
    comm_disconnect(comm);
    while (comm->spare_requests) {
        coll_request_t *request = comm->spare_requests;
        comm->spare_requests = request->next;
        free(request);
    }
    topology_destroy(&comm->topology);
    munmap(comm->pool, POOL_BYTES);
    free(comm->sources);
    free(comm->targets);
    pthread_cond_destroy(&comm->work);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
}
