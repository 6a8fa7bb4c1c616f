/* Two ranks, of which the first waits in each scene. */
#include "tests/stacks/scenes.h"

#include <mpi.h>

static void stuck_sum(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    announce("operator");
    for (;;) {
        usleep(100000); /* @operator */
        if (!held("operator"))
            return;
    }
}

int main(void)
{
    const char *rank = getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("PMIX_RANK");
    bool first = rank && *rank == '0';
    int value = 1, sum;
    meet("init", first);
    MPI_Init(NULL, NULL); /* @init */
    meet("allreduce", first);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* @allreduce */
    meet("barrier", first);
    MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
    meet("recv", first);
    if (first)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @recv */
    else
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);

    MPI_Op operator;
    MPI_Op_create(stuck_sum, 1, &operator);
    MPI_Reduce(&value, &sum, 1, MPI_INT, operator, 0, MPI_COMM_WORLD);
    meet("finalize", first);
    MPI_Finalize(); /* @finalize */
    return 0;
}
