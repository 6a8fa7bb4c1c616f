/* Measures the link from each rank to the next, in a time that does not grow with the ranks. */
#ifndef CHECK_LINKS_H
#define CHECK_LINKS_H

#include "libcoll/tools/check/identity.h"
#include "libcoll/tools/check/report.h"

#include <coll.h>

/* Collective. Reports the links, and clears `*even` if one is far slower than its like. */
coll_status_t links_check(coll_comm_t *comm, const identity_t *self, bool *even);

/* Collective, among ranks on different nodes. Gives the two ends, and the usual bandwidth. */
coll_status_t links_find_slowest(coll_comm_t *comm, const identity_t *self, link_t ends[2],
                                 double *usual);

#endif
