// A user's program, which is also compiled as C++.
#include <coll.h>
#include <stdio.h>

int main(void)
{
    coll_config_t config = COLL_CONFIG_INIT;
    coll_comm_t *comm = NULL;
    coll_status_t status = coll_init(&config, &comm);
    int sum = 0;
    if (status == COLL_OK) {
        sum = coll_rank(comm) + 1;
        status = coll_allreduce(comm, &sum, &sum, 1, COLL_INT32, COLL_SUM);
    }
    if (status != COLL_OK) {
        fprintf(stderr, "%s\n", coll_last_error());
        return 1;
    }
    printf("%d of %d: %d\n", coll_rank(comm), coll_size(comm), sum);
    return coll_finalize(comm) != COLL_OK;
}
