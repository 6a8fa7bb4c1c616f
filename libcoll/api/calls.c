/* The calls that move data: their argument checks, and their way into the engine. */
#include "libcoll/api/check.h"
#include "libcoll/world/comm.h"

coll_request_t *call_blocks;

coll_status_t call_refuse(coll_comm_t *comm, call_t *call, refusal_t refusal)
{
    call->signature.refused = refusal;
    if (call->signature.kind < CALL_SEND)
        engine_refuse(comm, call);
    char text[SIGNATURE_TEXT_BYTES];
    return error_set(COLL_ERR_ARGUMENT, "rank %d of %d called %s", comm->topology.rank,
                     comm->topology.size, signature_describe(&call->signature, text));
}

/* Drops what this rank ignores, and turns each in-place form into plain pointers. */
static refusal_t check_buffers(const topology_t *topology, call_t *call)
{
    const signature_t *signature = &call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    bool is_root = signature->root == topology->rank;
    bool reads = signature->kind < CALL_RECV && (!traits->from_root || is_root);
    bool writes = signature->kind != CALL_SEND && (!traits->to_root || is_root);
    size_t block, whole;
    size_t blocks = traits->input_blocks || traits->output_blocks ? (size_t)topology->size : 1;
    /* No machine addresses more, and below it offsets cannot overflow. */
    if (__builtin_mul_overflow(signature->count, dtype_bytes(signature->dtype), &block) ||
        __builtin_mul_overflow(block, blocks, &whole) || whole >> 56)
        return REFUSED_COUNT;
    if (!reads || !block)
        call->send = NULL;
    if (!writes || !block)
        call->recv = NULL;
    if (block && ((reads && !call->send) || (writes && !call->recv)))
        return REFUSED_NULL;
    if (!call->send || !call->recv)
        return REFUSED_NOT;

    size_t own = (size_t)topology->rank * block;
    size_t send_own = traits->input_blocks && !traits->output_blocks ? own : 0;
    size_t recv_own = traits->output_blocks && !traits->input_blocks ? own : 0;
    uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;
    if (send == recv) {
        call->send += recv_own;
        call->recv += traits->reduces ? 0 : send_own;
    } else if (send + send_own != recv + recv_own &&
               send < recv + (traits->output_blocks ? whole : block) &&
               recv < send + (traits->input_blocks ? whole : block)) {
        return REFUSED_OVERLAP;
    }
    return REFUSED_NOT;
}

static inline refusal_t check(const topology_t *topology, const call_t *call)
{
    if (call->signature.dtype > COLL_FLOAT64)
        return REFUSED_TYPE;
    if (call->signature.op > COLL_BXOR)
        return REFUSED_OPERATOR;
    if (call->signature.op >= COLL_BAND && call->signature.dtype > COLL_INT64)
        return REFUSED_BITWISE;
    if (call->signature.root < 0 || call->signature.root >= topology->size)
        return REFUSED_RANK;
    return call->tag < 0 ? REFUSED_TAG : REFUSED_NOT;
}

static inline coll_status_t admit(coll_comm_t *comm, call_t *call, coll_request_t **request)
{
    if (request && request != &call_blocks)
        *request = NULL;
    if (!comm)
        return error_set(COLL_ERR_ARGUMENT, "coll_%s was given a NULL communicator",
                         call_traits[call->signature.kind].name);
    refusal_t refusal = request ? check(&comm->topology, call) : REFUSED_NULL;
    return refusal ? call_refuse(comm, call, refusal) : COLL_OK;
}

coll_status_t call_admit(coll_comm_t *comm, call_t *call, coll_request_t **request)
{
    return admit(comm, call, request);
}

static coll_status_t submit(coll_comm_t *comm, call_t *call, coll_request_t **request)
{
    coll_status_t status = admit(comm, call, request);
    if (status)
        return status;
    refusal_t refusal = check_buffers(&comm->topology, call);
    if (refusal)
        return call_refuse(comm, call, refusal);
    return request == &call_blocks ? engine_call(comm, call) : engine_start(comm, call, request);
}

coll_status_t coll_ibarrier(coll_comm_t *comm, coll_request_t **request)
{
    call_t call = {.signature.kind = CALL_BARRIER};
    return submit(comm, &call, request);
}

coll_status_t coll_barrier(coll_comm_t *comm)
{
    return coll_ibarrier(comm, &call_blocks);
}

coll_status_t coll_iallreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                              coll_dtype_t dtype, coll_op_t op, coll_request_t **request)
{
    call_t call = {signature_of(CALL_ALLREDUCE, count, dtype, op, 0), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_allreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype, coll_op_t op)
{
    return coll_iallreduce(comm, send, recv, count, dtype, op, &call_blocks);
}

coll_status_t coll_ireduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                           coll_dtype_t dtype, coll_op_t op, int root, coll_request_t **request)
{
    call_t call = {signature_of(CALL_REDUCE, count, dtype, op, root), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_reduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                          coll_dtype_t dtype, coll_op_t op, int root)
{
    return coll_ireduce(comm, send, recv, count, dtype, op, root, &call_blocks);
}

coll_status_t coll_ireduce_scatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                                   coll_dtype_t dtype, coll_op_t op, coll_request_t **request)
{
    call_t call = {signature_of(CALL_REDUCE_SCATTER, count, dtype, op, 0), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_reduce_scatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                                  coll_dtype_t dtype, coll_op_t op)
{
    return coll_ireduce_scatter(comm, send, recv, count, dtype, op, &call_blocks);
}

coll_status_t coll_iallgather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                              coll_dtype_t dtype, coll_request_t **request)
{
    call_t call = {signature_of(CALL_ALLGATHER, count, dtype, 0, 0), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_allgather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype)
{
    return coll_iallgather(comm, send, recv, count, dtype, &call_blocks);
}

coll_status_t coll_ialltoall(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype, coll_request_t **request)
{
    call_t call = {signature_of(CALL_ALLTOALL, count, dtype, 0, 0), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_alltoall(coll_comm_t *comm, const void *send, void *recv, size_t count,
                            coll_dtype_t dtype)
{
    return coll_ialltoall(comm, send, recv, count, dtype, &call_blocks);
}

coll_status_t coll_igather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                           coll_dtype_t dtype, int root, coll_request_t **request)
{
    call_t call = {signature_of(CALL_GATHER, count, dtype, 0, root), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_gather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                          coll_dtype_t dtype, int root)
{
    return coll_igather(comm, send, recv, count, dtype, root, &call_blocks);
}

coll_status_t coll_iscatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                            coll_dtype_t dtype, int root, coll_request_t **request)
{
    call_t call = {signature_of(CALL_SCATTER, count, dtype, 0, root), send, .recv = recv};
    return submit(comm, &call, request);
}

coll_status_t coll_scatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                           coll_dtype_t dtype, int root)
{
    return coll_iscatter(comm, send, recv, count, dtype, root, &call_blocks);
}

coll_status_t coll_ibroadcast(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                              int root, coll_request_t **request)
{
    call_t call = {signature_of(CALL_BROADCAST, count, dtype, 0, root), buffer, .recv = buffer};
    return submit(comm, &call, request);
}

coll_status_t coll_broadcast(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                             int root)
{
    return coll_ibroadcast(comm, buffer, count, dtype, root, &call_blocks);
}

coll_status_t coll_isend(coll_comm_t *comm, const void *buffer, size_t count, coll_dtype_t dtype,
                         int peer, int tag, coll_request_t **request)
{
    call_t call = {signature_of(CALL_SEND, count, dtype, 0, peer), buffer, NULL, .tag = tag};
    return submit(comm, &call, request);
}

coll_status_t coll_send(coll_comm_t *comm, const void *buffer, size_t count, coll_dtype_t dtype,
                        int peer, int tag)
{
    return coll_isend(comm, buffer, count, dtype, peer, tag, &call_blocks);
}

coll_status_t coll_irecv(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                         int peer, int tag, coll_request_t **request)
{
    call_t call = {signature_of(CALL_RECV, count, dtype, 0, peer), NULL, buffer, .tag = tag};
    return submit(comm, &call, request);
}

coll_status_t coll_recv(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype, int peer,
                        int tag)
{
    return coll_irecv(comm, buffer, count, dtype, peer, tag, &call_blocks);
}

coll_status_t coll_irecv_any(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                             int tag, int *source, coll_request_t **request)
{
    call_t call = {
        signature_of(CALL_RECV_ANY, count, dtype, 0, 0), NULL, buffer, tag, source, NULL};
    return submit(comm, &call, request);
}

coll_status_t coll_recv_any(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                            int tag, int *source)
{
    return coll_irecv_any(comm, buffer, count, dtype, tag, source, &call_blocks);
}

coll_status_t coll_wait(coll_request_t *request)
{
    if (!request)
        return refuse_null("coll_wait");
    coll_comm_t *comm = request->comm;
    bool last;
    coll_status_t status = engine_wait(request, &last);
    if (last)
        comm_free(comm);
    return status;
}

coll_status_t coll_test(coll_request_t *request, bool *done)
{
    return request && done ? engine_test(request, done) : refuse_null("coll_test");
}
