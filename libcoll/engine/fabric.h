/*
 * A world's UCX workers, joined to the control tree, which carries their addresses and hears of
 * their failures; and the pools that are lent to running collectives. Ranks are those of the world.
 */
#ifndef COLL_ENGINE_FABRIC_H
#define COLL_ENGINE_FABRIC_H

#include "libcoll/control/control.h"
#include "libcoll/stage/run.h"

enum { SPARE_POOLS = 5 };

typedef struct {
    ucx_t *ucx; /* NULL until a call needs messages, and after the world has failed */
    control_t *control;
    const topology_t *topology;
    ucx_handlers_t handlers;
    bool logs;
    int spare_count;
    char *spare_pools[SPARE_POOLS];
    devices_t interfaces; /* for TCP */
    rails_t rails;        /* within one host, none until a call needs messages */
} fabric_t;

/* Makes the workers, unless it has. */
coll_status_t fabric_open(fabric_t *fabric);

/* Cancels all transfers. No buffer is touched once this returns. */
void fabric_close(fabric_t *fabric);

/* Frees the pools, all of which must be back. */
void fabric_destroy(fabric_t *fabric);

/* What the planner needs to know of the rails. */
links_t fabric_links(const fabric_t *fabric);

/* False until the peer's address has arrived. The first argument is the fabric. */
bool fabric_connect(void *context, int peer);

void fabric_progress(fabric_t *fabric);

/* One common pool would deadlock ranks that order their communicators differently. NULL on failure.
 */
char *fabric_lend_pool(fabric_t *fabric);
void fabric_return_pool(fabric_t *fabric, char *pool);

#endif
