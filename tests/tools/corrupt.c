/* Preloaded, it flips a bit in rank 1's larger float32 sums: the tools must notice. */
#include <coll.h>
#include <dlfcn.h>

coll_status_t coll_allreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype, coll_op_t op)
{
    __typeof__(coll_allreduce) *real = dlsym(RTLD_NEXT, "coll_allreduce");
    coll_status_t status = real(comm, send, recv, count, dtype, op);
    if (coll_rank(comm) == 1 && dtype == COLL_FLOAT32 && count > 100)
        ((unsigned char *)recv)[(count - 1) * sizeof(float)] ^= 1;
    return status;
}
