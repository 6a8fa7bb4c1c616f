/* Making and unmaking a communicator. */
#ifndef COLL_WORLD_SETUP_H
#define COLL_WORLD_SETUP_H

#include "libcoll/engine/comm.h"

/* NULL, with a message, if memory runs out. */
coll_comm_t *comm_create(const settings_t *settings);

/* Once comm->control has joined: finds the nodes and prepares the transports. Collective. */
coll_status_t comm_connect(coll_comm_t *comm);

/* Closes all that reaches other ranks. The struct then serves only requests that are done. */
void comm_disconnect(coll_comm_t *comm);

/* Disconnects if need be, and frees. NULL is accepted. */
void comm_destroy(coll_comm_t *comm);

#endif
