/* What the user or the site has told UCX, which libcoll's own choices then leave alone. */
#ifndef COLL_TRANSPORT_UCX_SITE_H
#define COLL_TRANSPORT_UCX_SITE_H

#include <stdbool.h>

/* Whether UCX_`name` is in the environment, or in a ucx.conf that UCX reads. */
bool ucx_site_sets(const char *name);

#endif
