/* Two ranks, of which the first waits in each scene. */
#include "tests/stacks/scenes.h"

#include <coll.h>

int main(void)
{
    const char *rank = getenv("RANK");
    bool first = rank && *rank == '0';
    coll_comm_t *comm;
    float value = 1;
    meet("init", first);
    if (coll_init(NULL, &comm) != COLL_OK) /* @init */
        return 1;
    meet("allreduce", first);
    coll_allreduce(comm, &value, &value, 1, COLL_FLOAT32, COLL_SUM); /* @allreduce */
    meet("recv", first);
    if (first)
        coll_recv(comm, &value, 1, COLL_FLOAT32, 1, 0); /* @recv */
    else
        coll_send(comm, &value, 1, COLL_FLOAT32, 0, 0);
    meet("finalize", first);
    return coll_finalize(comm) != COLL_OK; /* @finalize */
}
