/* What a rank does before and after the members of a new split agree. These take the lock. */
#ifndef COLL_WORLD_FOUNDING_H
#define COLL_WORLD_FOUNDING_H

#include "libcoll/world/comm.h"

typedef struct {
    uint64_t serial; /* with the rank, unique in the world */
    uint64_t region; /* of the node's arena, or 0 */
    double timeout;
} founding_t;

/* False in a forked child. Otherwise founding_end must follow. */
bool founding_begin(coll_comm_t *parent, bool brings_region, founding_t *own);

/* Sets the id, from the serial of the first member. A failure fails the parent. */
coll_status_t founding_create(coll_comm_t *parent, comm_spec_t *spec, uint64_t serial,
                              coll_comm_t **result);

/* `made` may be NULL. */
void founding_end(coll_comm_t *parent, const founding_t *own, const coll_comm_t *made);

#endif
