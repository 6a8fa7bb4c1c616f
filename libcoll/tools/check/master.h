/*
 * The ranks meet at MASTER_ADDR:MASTER_PORT over plain TCP, as a framework would. This needs no
 * libcoll, so it can explain a network on which coll_init would only wait.
 */
#ifndef CHECK_MASTER_H
#define CHECK_MASTER_H

#include "libcoll/tools/check/identity.h"

/* Whether all ranks came within `timeout` seconds, with variables that agree. Reports why not. */
bool master_check(const identity_t *self, double timeout);

#endif
