#ifndef COLL_API_CHECK_H
#define COLL_API_CHECK_H

#include "libcoll/engine/comm.h"

/* Marks a blocking call, so that NULL can be refused in an `i` form. */
extern coll_request_t *call_blocks;

/* Reports the refusal. A collective keeps its place in the order, so that a lone one is found. */
coll_status_t call_refuse(coll_comm_t *comm, call_t *call, refusal_t refusal);

/* Checks what all calls have, and clears `*request`. */
coll_status_t call_admit(coll_comm_t *comm, call_t *call, coll_request_t **request);

static inline coll_status_t refuse_null(const char *function)
{
    return error_set(COLL_ERR_ARGUMENT, "%s was given a NULL pointer", function);
}

static inline uint8_t clamped(unsigned value)
{
    return value < UINT8_MAX ? (uint8_t)value : UINT8_MAX;
}

static inline signature_t signature_of(call_kind_t kind, size_t count, coll_dtype_t dtype,
                                       coll_op_t op, int root)
{
    return (signature_t){count, root, kind, clamped(dtype), clamped(op), REFUSED_NOT};
}

#endif
