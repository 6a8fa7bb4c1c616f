/* The worker for any MPI: float32 sums only. MPI's default error handler ends the program. */
#include "contrib/bench/workers/worker.h"

#include <mpi.h>

static void call_uneven(const call_t *c)
{
    const int *counts = worker_ints[COUNTS], *own = worker_ints[OWN_COUNTS],
              *offsets = worker_ints[OFFSETS];
    if (c->collective == ALLGATHER)
        MPI_Allgatherv(c->send, *own, MPI_FLOAT, c->recv, counts, offsets, MPI_FLOAT,
                       MPI_COMM_WORLD);
    else if (c->collective == REDUCE_SCATTER)
        MPI_Reduce_scatter(c->send, c->recv, counts, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else
        MPI_Alltoallv(c->send, counts, offsets, MPI_FLOAT, c->recv, own, offsets, MPI_FLOAT,
                      MPI_COMM_WORLD);
}

static void call(const call_t *c)
{
    if (c->uneven) {
        call_uneven(c);
        return;
    }
    const void *send = c->send == c->recv ? MPI_IN_PLACE : c->send;
    int count = (int)c->count;
    switch (c->collective) {
    case ALLREDUCE:
        MPI_Allreduce(send, c->recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
    case REDUCE_SCATTER:
        MPI_Reduce_scatter_block(send, c->recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ALLGATHER:
        MPI_Allgather(send, count, MPI_FLOAT, c->recv, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
    case ALLTOALL:
        MPI_Alltoall(send, count, MPI_FLOAT, c->recv, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
    case BROADCAST:
        MPI_Bcast(c->send, count, MPI_FLOAT, c->root, MPI_COMM_WORLD);
        break;
    default:
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void *allocate(size_t bytes)
{
    void *memory;
    MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &memory);
    return memory;
}

static void release(void *memory)
{
    MPI_Free_mem(memory);
}

int main(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    library_t library = {.call = call, .allocate = allocate, .release = release};
    worker_begin();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &library.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &library.size);
    worker_serve(&library, version);
    return MPI_Finalize();
}
