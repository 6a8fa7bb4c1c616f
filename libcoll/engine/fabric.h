/* Joins the UCX worker to the control tree, which carries its addresses and hears of its failures.
 */
#ifndef COLL_ENGINE_FABRIC_H
#define COLL_ENGINE_FABRIC_H

#include "libcoll/engine/comm.h"

/* Set in the UCX tags of coll_send and coll_recv, and clear in those of collectives. */
#define FABRIC_USER_TAG (UINT64_C(1) << 63)

/* Makes the worker, unless there is one. */
coll_status_t fabric_open(coll_comm_t *comm);

/* False until the peer's address has arrived. */
bool fabric_connect(coll_comm_t *comm, int peer);

void fabric_progress(coll_comm_t *comm);

#endif
