/* beside-mpi ORDER: sums with MPI and with libcoll. `m` and `c` start them, `M` and `C` end them.
 */
#include <coll.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    coll_comm_t *comm = NULL;
    bool mpi = false;
    for (const char *step = argc > 1 ? argv[1] : ""; *step; step++) {
        if ((*step == 'm' && MPI_Init(NULL, NULL)) || (*step == 'M' && MPI_Finalize()) ||
            (*step == 'c' && coll_init(NULL, &comm)) || (*step == 'C' && coll_finalize(comm))) {
            printf("step %c failed: %s\n", *step, coll_last_error());
            return 1;
        }
        mpi = *step == 'm' || (mpi && *step != 'M');
        comm = *step == 'C' ? NULL : comm;
        int one = 1, by_mpi = 0, by_coll = 0;
        if ((mpi && MPI_Allreduce(&one, &by_mpi, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD)) ||
            (comm && coll_allreduce(comm, &one, &by_coll, 1, COLL_INT32, COLL_SUM)))
            return 1;
        printf("%c=%d,%d ", *step, by_mpi, by_coll);
    }
    printf("\n");
    return 0;
}
