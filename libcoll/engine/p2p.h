/* coll_send and coll_recv. They travel in chunks, so that a long transfer is seen to advance. */
#ifndef COLL_ENGINE_P2P_H
#define COLL_ENGINE_P2P_H

#include "libcoll/engine/comm.h"

/* Calls with the same peer, tag and direction run one after another, which keeps chunks in order.
 */
void p2p_enqueue(coll_comm_t *comm, coll_request_t *request);

/* True if anything moved. */
bool p2p_advance(coll_comm_t *comm);

#endif
