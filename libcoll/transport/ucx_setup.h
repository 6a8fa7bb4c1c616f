/* UCX's settings. */
#ifndef COLL_TRANSPORT_UCX_SETUP_H
#define COLL_TRANSPORT_UCX_SETUP_H

#include "libcoll/transport/rails.h"

#include <ucp/api/ucp.h>

/* For one rail. Without `rails`, it has only the user's and the site's settings. */
ucs_status_t ucx_context_create(const rails_t *rails, int index, ucp_context_h *context);

/* What UCX opens under those, in its own words; NULL if nothing. The caller frees it. */
char *ucx_list_resources(void);

#endif
