/* The calls whose counts differ by rank. */
#include "libcoll/api/check.h"
#include "libcoll/engine/engine.h"

#include <stdlib.h>

enum { STACK_RANKS = 128 };

/* One buffer of a call, as it was given and then as checked. */
typedef struct {
    const size_t *counts, *offsets;
    bool single;       /* it holds only this rank's block */
    size_t first, end; /* the elements that are used lie between these */
} side_t;

/* No machine addresses more, and below it offsets cannot overflow. */
static bool is_huge(size_t elements)
{
    return elements >> 53;
}

/* `packed` has room for offsets that were not given. */
static refusal_t measure(side_t *side, const topology_t *topology, size_t *packed)
{
    if (side->single) {
        side->end = side->counts[topology->rank];
        return is_huge(side->end) ? REFUSED_COUNT : REFUSED_NOT;
    }
    size_t total = 0;
    side->first = SIZE_MAX;
    for (int rank = 0; rank < topology->size; rank++) {
        size_t count = side->counts[rank];
        packed[rank] = side->offsets && count ? side->offsets[rank] : total;
        total += count;
        if (is_huge(count | packed[rank] | total))
            return REFUSED_COUNT;
        if (count) {
            side->first = min_size(side->first, packed[rank]);
            side->end = max_size(side->end, packed[rank] + count);
        }
    }
    side->first = min_size(side->first, side->end);
    side->offsets = packed;
    return REFUSED_NOT;
}

/* Whether the elements that `side` uses of `buffer` touch those between two addresses. */
static bool touches(const side_t *side, uintptr_t buffer, size_t element, int size, uintptr_t first,
                    uintptr_t end)
{
    if (end <= buffer + side->first * element || buffer + side->end * element <= first)
        return false;
    for (int rank = 0; !side->single && rank < size; rank++) {
        uintptr_t block = buffer + side->offsets[rank] * element;
        if (side->counts[rank] && first < block + side->counts[rank] * element && block < end)
            return true;
    }
    return side->single;
}

/* Turns each in-place form into plain pointers. */
static refusal_t check_buffers(const topology_t *topology, call_t *call, const side_t *input,
                               const side_t *output, uneven_t *uneven)
{
    size_t element = dtype_bytes(call->signature.dtype);
    call->send = input->end ? call->send : NULL;
    call->recv = output->end ? call->recv : NULL;
    if ((input->end && !call->send) || (output->end && !call->recv))
        return REFUSED_NULL;
    if (!call->send || !call->recv)
        return REFUSED_NOT;
    uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;
    if (input->single || output->single) {
        size_t own = (input->single ? output : input)->offsets[topology->rank] * element;
        if (send == recv && input->single) {
            call->send += own;
        } else if (send == recv) {
            uneven->front = call->recv;
            call->recv += own;
        }
        if (send == recv || (input->single ? send == recv + own : recv == send + own))
            return REFUSED_NOT;
    }
    for (int rank = 0; rank < (input->single ? 1 : topology->size); rank++) {
        size_t count = input->single ? input->end : input->counts[rank];
        uintptr_t block = send + (input->single ? 0 : input->offsets[rank] * element);
        if (count && touches(output, recv, element, topology->size, block, block + count * element))
            return REFUSED_OVERLAP;
    }
    return REFUSED_NOT;
}

/* Where all ranks give the same counts, the signature carries the largest and a hash of all. */
static void sign(signature_t *signature, const size_t *counts, int size)
{
    uint64_t hash = 0;
    for (int rank = 0; rank < size; rank++) {
        signature->count = max_size(signature->count, counts[rank]);
        hash = hash_step(hash + 1, counts[rank]);
    }
    signature->root = (int32_t)(hash >> 32);
}

static coll_status_t submit_checked(coll_comm_t *comm, call_t *call, side_t input, side_t output,
                                    size_t *packed, coll_request_t **request)
{
    const topology_t *topology = &comm->topology;
    if (!input.counts || !output.counts)
        return call_refuse(comm, call, REFUSED_NULL);
    if (call->signature.kind != CALL_ALLTOALLV)
        sign(&call->signature, input.counts, topology->size);
    refusal_t refusal = measure(&input, topology, packed);
    if (!refusal)
        refusal = measure(&output, topology, packed + topology->size);
    uneven_t uneven = {{input.counts, input.offsets}, {output.counts, output.offsets}, NULL};
    if (!refusal)
        refusal = check_buffers(topology, call, &input, &output, &uneven);
    if (refusal)
        return call_refuse(comm, call, refusal);
    call_t checked = *call;
    checked.uneven = &uneven;
    return request == &call_blocks ? engine_call(comm, &checked)
                                   : engine_start(comm, &checked, request);
}

static coll_status_t submit(coll_comm_t *comm, call_t *call, side_t input, side_t output,
                            coll_request_t **request)
{
    coll_status_t status = call_admit(comm, call, request);
    if (status)
        return status;
    size_t size = (size_t)comm->topology.size, few[2 * STACK_RANKS];
    size_t *packed = size <= STACK_RANKS ? few : malloc(2 * size * sizeof *packed);
    if (!packed)
        return engine_fail(comm, COLL_ERR_RESOURCE, "out of memory for a call's offsets");
    status = submit_checked(comm, call, input, output, packed, request);
    if (packed != few)
        free(packed);
    return status;
}

coll_status_t coll_iallgatherv(coll_comm_t *comm, const void *send, void *recv,
                               const size_t *counts, const size_t *offsets, coll_dtype_t dtype,
                               coll_request_t **request)
{
    call_t call = {signature_of(CALL_ALLGATHERV, 0, dtype, 0, 0), send, .recv = recv};
    return submit(comm, &call, (side_t){counts, .single = true},
                  (side_t){counts, .offsets = offsets}, request);
}

coll_status_t coll_allgatherv(coll_comm_t *comm, const void *send, void *recv, const size_t *counts,
                              const size_t *offsets, coll_dtype_t dtype)
{
    return coll_iallgatherv(comm, send, recv, counts, offsets, dtype, &call_blocks);
}

coll_status_t coll_ireduce_scatterv(coll_comm_t *comm, const void *send, void *recv,
                                    const size_t *counts, coll_dtype_t dtype, coll_op_t op,
                                    coll_request_t **request)
{
    call_t call = {signature_of(CALL_REDUCE_SCATTERV, 0, dtype, op, 0), send, .recv = recv};
    return submit(comm, &call, (side_t){.counts = counts}, (side_t){counts, .single = true},
                  request);
}

coll_status_t coll_reduce_scatterv(coll_comm_t *comm, const void *send, void *recv,
                                   const size_t *counts, coll_dtype_t dtype, coll_op_t op)
{
    return coll_ireduce_scatterv(comm, send, recv, counts, dtype, op, &call_blocks);
}

coll_status_t coll_ialltoallv(coll_comm_t *comm, const void *send, const size_t *send_counts,
                              const size_t *send_offsets, void *recv, const size_t *recv_counts,
                              const size_t *recv_offsets, coll_dtype_t dtype,
                              coll_request_t **request)
{
    call_t call = {signature_of(CALL_ALLTOALLV, 0, dtype, 0, 0), send, .recv = recv};
    return submit(comm, &call, (side_t){send_counts, .offsets = send_offsets},
                  (side_t){recv_counts, .offsets = recv_offsets}, request);
}

coll_status_t coll_alltoallv(coll_comm_t *comm, const void *send, const size_t *send_counts,
                             const size_t *send_offsets, void *recv, const size_t *recv_counts,
                             const size_t *recv_offsets, coll_dtype_t dtype)
{
    return coll_ialltoallv(comm, send, send_counts, send_offsets, recv, recv_counts, recv_offsets,
                           dtype, &call_blocks);
}
