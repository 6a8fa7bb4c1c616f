#include "libcoll/tools/bench/libcoll.h"

#include <err.h>

static coll_comm_t *comm;

static void require(coll_status_t status)
{
    if (status != COLL_OK)
        errx(1, "%s", coll_last_error());
}

static coll_status_t send_and_receive(const call_t *c)
{
    int rank = coll_rank(comm), size = coll_size(comm);
    coll_request_t *request;
    require(coll_irecv(comm, c->recv, c->count, c->dtype, (rank + size - 1) % size, 0, &request));
    require(coll_send(comm, c->send, c->count, c->dtype, (rank + 1) % size, 0));
    return coll_wait(request);
}

static coll_status_t dispatch(const call_t *c)
{
    switch (c->collective) {
    case ALLREDUCE:
        return coll_allreduce(comm, c->send, c->recv, c->count, c->dtype, c->op);
    case REDUCE:
        return coll_reduce(comm, c->send, c->recv, c->count, c->dtype, c->op, c->root);
    case REDUCE_SCATTER:
        return coll_reduce_scatter(comm, c->send, c->recv, c->count, c->dtype, c->op);
    case ALLGATHER:
        return coll_allgather(comm, c->send, c->recv, c->count, c->dtype);
    case ALLTOALL:
        return coll_alltoall(comm, c->send, c->recv, c->count, c->dtype);
    case GATHER:
        return coll_gather(comm, c->send, c->recv, c->count, c->dtype, c->root);
    case SCATTER:
        return coll_scatter(comm, c->send, c->recv, c->count, c->dtype, c->root);
    case BROADCAST:
        return coll_broadcast(comm, c->send, c->count, c->dtype, c->root);
    case SENDRECV:
        return send_and_receive(c);
    default:
        return coll_barrier(comm);
    }
}

static void call(const call_t *arguments)
{
    require(dispatch(arguments));
}

static void *allocate(size_t bytes)
{
    void *memory;
    require(coll_mem_alloc(comm, bytes, &memory));
    return memory;
}

static void release(void *memory)
{
    require(coll_mem_free(comm, memory));
}

library_t libcoll_open(void)
{
    require(coll_init(NULL, &comm));
    return (library_t){coll_rank(comm), coll_size(comm), call, allocate, release};
}

coll_comm_t *libcoll_comm(void)
{
    return comm;
}

int libcoll_local_size(void)
{
    return coll_local_size(comm);
}

void libcoll_close(void)
{
    require(coll_finalize(comm));
}
