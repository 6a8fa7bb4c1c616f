/* Tells ddp-retry how an attempt ended. */
#ifndef DDP_RETRY_CLIENT_H
#define DDP_RETRY_CLIENT_H

#include "spank/step/outcome.h"
#include "spank/step/watch_orders.h"

/* One line on a connection of its own. Does nothing in a step that ddp-retry did not start, and
 * takes three seconds at most. */
void retry_client_tell(const struct watch_orders *orders, const struct outcome *outcome);

#endif
