/* Sums 4 MB over MPI, enough to show on an interface's counters. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1000000 };

int main(int argc, char **argv)
{
    static int values[COUNT];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    values[0] = 1;
    values[COUNT - 1] = rank;
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d: sums %d %d\n", rank, size, values[0], values[COUNT - 1]);
    return MPI_Finalize();
}
