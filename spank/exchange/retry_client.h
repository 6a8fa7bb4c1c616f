/* The hub's line to ddp-retry, which tells each side that the other is in reach. */
#ifndef DDP_RETRY_CLIENT_H
#define DDP_RETRY_CLIENT_H

#include "spank/exchange/channel.h"
#include "spank/step/outcome.h"
#include "spank/step/watch_orders.h"

/* Starts as zeros. In a step that ddp-retry did not start, the calls do nothing. */
struct retry_client {
    struct channel channel;
    enum { RETRY_NONE, RETRY_CALLING, RETRY_HEARD } state;
};

/* Says that tasks run. */
void retry_client_greet(struct retry_client *client, const struct watch_orders *orders);

/* At least once a second. Returns false once ddp-retry is gone or out of reach: it may then start
 * another attempt, so this one must end. */
bool retry_client_tend(struct retry_client *client, const struct watch_orders *orders);

/* Takes three seconds at most. */
void retry_client_tell(struct retry_client *client, const struct watch_orders *orders,
                       const struct outcome *outcome);

#endif
