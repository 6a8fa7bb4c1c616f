/* What a verdict does to pending requests. The caller holds the lock. */
#ifndef COLL_ENGINE_FAILURE_H
#define COLL_ENGINE_FAILURE_H

#include "libcoll/engine/state.h"

/*
 * Ends the requests of each communicator that has a verdict, once no transfer uses their buffers.
 * While that takes, the world must be driven and this called again. True if any has ended.
 */
bool failure_heed(engine_t *engine);

/* The same, for a status that the caller has seen, perhaps before it was counted. */
bool failure_heed_now(engine_t *engine);

#endif
