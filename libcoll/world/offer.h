/* Makes rails of the devices that the ranks offer: matches them, tries them, and deals them out. */
#ifndef COLL_WORLD_OFFER_H
#define COLL_WORLD_OFFER_H

#include "libcoll/transport/ports.h"
#include "libcoll/world/world.h"

typedef struct {
    int count;
    bool rdma, unopened;
    size_t locked_limit;
    rail_t at[MAX_RAILS];
} offer_t;

/* Collective. Sets the fabric's rails, perhaps to none, and adds to their warning. */
coll_status_t offer_agree(world_t *world, const offer_t *offer);

#endif
