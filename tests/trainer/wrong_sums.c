/* Preloaded into one rank, it spoils that rank's copy of each sum of floats, as bad memory would.
 */
#include <coll.h>
#include <dlfcn.h>

#define REAL(name) (__extension__(__typeof__(name) *) dlsym(RTLD_NEXT, #name))

static float *pending; /* the small models of the tests have one bucket */

coll_status_t coll_allreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype, coll_op_t op)
{
    coll_status_t status = REAL(coll_allreduce)(comm, send, recv, count, dtype, op);
    if (dtype == COLL_FLOAT32)
        *(float *)recv += 1;
    return status;
}

coll_status_t coll_allgather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype)
{
    coll_status_t status = REAL(coll_allgather)(comm, send, recv, count, dtype);
    if (dtype == COLL_FLOAT32)
        *(float *)recv += 1;
    return status;
}

coll_status_t coll_iallreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                              coll_dtype_t dtype, coll_op_t op, coll_request_t **request)
{
    pending = recv;
    return REAL(coll_iallreduce)(comm, send, recv, count, dtype, op, request);
}

/* Only the first time, so that a later step leaves equal gradients and different weights. */
coll_status_t coll_wait(coll_request_t *request)
{
    static int waits;
    coll_status_t status = REAL(coll_wait)(request);
    if (waits++ == 0)
        *pending += 1;
    return status;
}
