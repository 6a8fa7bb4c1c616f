/*
 * A world's one UCX worker, joined to the control tree, which carries its addresses and hears of
 * its failures; and the pools that are lent to running collectives. Ranks are those of the world.
 */
#ifndef COLL_ENGINE_FABRIC_H
#define COLL_ENGINE_FABRIC_H

#include "libcoll/control/control.h"
#include "libcoll/stage/run.h"

enum { SPARE_POOLS = 4 };

typedef struct {
    ucx_t *ucx; /* NULL until a call needs messages, and after the world has failed */
    control_t *control;
    const topology_t *topology;
    ucx_handlers_t handlers;
    bool logs;
    char *first_pool; /* registered with UCX, so it is kept, and lent first */
    bool first_is_lent;
    int spare_count;
    char *spare_pools[SPARE_POOLS];
    devices_t devices;
} fabric_t;

/* Makes the worker, unless there is one. */
coll_status_t fabric_open(fabric_t *fabric);

/* Cancels all transfers. No buffer is touched once this returns. */
void fabric_close(fabric_t *fabric);

/* Frees the pools, all of which must be back. */
void fabric_destroy(fabric_t *fabric);

/* False until the peer's address has arrived. The first argument is the fabric. */
bool fabric_connect(void *context, int peer);

void fabric_progress(fabric_t *fabric);

/* One common pool would deadlock ranks that order their communicators differently. NULL on failure.
 */
char *fabric_lend_pool(fabric_t *fabric);
void fabric_return_pool(fabric_t *fabric, char *pool);

#endif
