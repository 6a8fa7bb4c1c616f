/* The ways between the nodes: the locked memory that RDMA needs, and each rail by itself. */
#ifndef CHECK_RAILS_H
#define CHECK_RAILS_H

#include "libcoll/tools/check/identity.h"

#include <coll.h>

/* Collective. Reports the limit, and what libcoll has left out. Clears `*good` on a failure. */
coll_status_t rails_check_choice(coll_comm_t *comm, const identity_t *self, bool *good);

/* Collective. If coll_rails gave several `devices`, measures each in a world that has no other. */
coll_status_t rails_check_each(const char *devices, const coll_config_t *config,
                               const identity_t *self, bool *good);

#endif
