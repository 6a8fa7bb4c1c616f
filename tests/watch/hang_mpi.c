/* hang_mpi FAULT RANK SECONDS: an MPI program, whose waiters spin, in which one rank goes wrong.
 * Tests find the guilty line by the comment at its end. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fetch_batch(const char *fault, unsigned seconds)
{
    static volatile unsigned long turns;
    int value = 0;
    if (strcmp(fault, "sleep") == 0)
        sleep(seconds); /* sleep */
    else if (strcmp(fault, "stop") == 0)
        raise(SIGSTOP); /* stop */
    else if (strcmp(fault, "extra") == 0)
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* extra */
    else if (strcmp(fault, "loop") == 0)
        // clang-format off
        while (++turns) {} /* loop */
    // clang-format on
}

int main(int argc, char **argv)
{
    int rank, go = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    unsigned seconds = (unsigned)strtoul(argv[3], NULL, 10);
    double end = MPI_Wtime() + (strcmp(argv[1], "none") == 0 ? seconds : 0);
    for (int step = 0; go; step++) {
        if (step == 2 && rank == strtol(argv[2], NULL, 10))
            fetch_batch(argv[1], seconds);
        go = step < 4 || MPI_Wtime() < end;
        MPI_Allreduce(MPI_IN_PLACE, &go, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); /* step */
    }
    return MPI_Finalize();
}
