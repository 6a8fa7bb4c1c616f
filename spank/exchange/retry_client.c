#include "spank/exchange/retry_client.h"

#include "spank/base/clock.h"
#include "spank/exchange/channel.h"

void retry_client_tell(const struct watch_orders *orders, const struct outcome *outcome)
{
    struct channel channel;
    char line[LINE_SIZE];
    if (!orders->retry.port)
        return;
    outcome_write(orders->retry.token, outcome, line);
    channel_connect(&channel, orders->srun_host, orders->retry.port);
    channel_send_line(&channel, line);
    channel_drain(&channel, 3 * SECOND);
    channel_close(&channel);
}
