/* Measures the link from each rank to the next, in a time that does not grow with the ranks. */
#ifndef CHECK_LINKS_H
#define CHECK_LINKS_H

#include "libcoll/tools/check/identity.h"

#include <coll.h>

/* Collective. Reports the links, and clears `*even` if one is far slower than its like. */
coll_status_t links_check(coll_comm_t *comm, const identity_t *self, bool *even);

#endif
