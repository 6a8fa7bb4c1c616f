#ifndef COLL_API_CHECK_H
#define COLL_API_CHECK_H

#include "libcoll/engine/comm.h"

/* Reports the refusal. A collective keeps its place in the order, so that a lone one is found. */
coll_status_t call_refuse(coll_comm_t *comm, call_t *call, refusal_t refusal);

static inline coll_status_t refuse_null(const char *function)
{
    return error_set(COLL_ERR_ARGUMENT, "%s was given a NULL pointer", function);
}

#endif
