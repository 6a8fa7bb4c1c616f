/* How the ranks of a new world agree on their rails. */
#ifndef COLL_WORLD_NETWORK_H
#define COLL_WORLD_NETWORK_H

#include "libcoll/world/world.h"

/* Collective. Needs the topology, and fills in the fabric's interfaces and rails. */
coll_status_t network_choose(world_t *world);

#endif
