/*
 * Sums a vector over all ranks.
 *
 *     cc allreduce.c $(pkg-config --cflags --libs coll) -o allreduce
 *     srun -N2 --ntasks-per-node=2 --ddp ./allreduce
 */
#include <coll.h>
#include <stdio.h>

static int failed(coll_comm_t *comm)
{
    fprintf(stderr, "allreduce: %s\n", coll_last_error()); /* names the rank at fault */
    coll_finalize(comm);
    return 1;
}

int main(void)
{
    coll_comm_t *comm;
    if (coll_init(NULL, &comm) != COLL_OK)
        return failed(NULL);

    int rank = coll_rank(comm);
    float values[2] = {1, (float)rank};
    if (coll_allreduce(comm, values, values, 2, COLL_FLOAT32, COLL_SUM) != COLL_OK)
        return failed(comm);
    printf("rank %d of %d: sums %g %g\n", rank, coll_size(comm), values[0], values[1]);

    return coll_finalize(comm) == COLL_OK ? 0 : failed(NULL);
}
