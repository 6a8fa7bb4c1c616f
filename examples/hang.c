/* A job that hangs, to show a verdict: rank 2 takes a lock twice. See `make demo`. */
#include <coll.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

static float fetch_batch(int rank, int step)
{
    pthread_mutex_lock(&cache_lock);
    if (rank == 2 && step == 99)
        return 0; /* the bug: it keeps the lock */
    pthread_mutex_unlock(&cache_lock);
    return 1;
}

int main(void)
{
    coll_comm_t *comm;
    coll_status_t status = coll_init(NULL, &comm);
    for (int step = 0; status == COLL_OK && step < 1000; step++) {
        float gradient = fetch_batch(coll_rank(comm), step), sum;
        status = coll_allreduce(comm, &gradient, &sum, 1, COLL_FLOAT32, COLL_SUM);
    }
    if (status != COLL_OK)
        fprintf(stderr, "%s\n", coll_last_error());
    return status != COLL_OK || coll_finalize(comm) != COLL_OK;
}
