#include "spank/exchange/retry_client.h"

#include "spank/base/clock.h"
#include "spank/step/retry_terms.h"

#include <stdio.h>
#include <string.h>

enum { CALL_PATIENCE = SECOND / 5 };

void retry_client_greet(struct retry_client *client, const struct watch_orders *orders)
{
    struct retry_greeting greeting;
    char line[LINE_SIZE];
    if (!orders->retry.port)
        return;
    text_copy(greeting.step, sizeof greeting.step, orders->step);
    text_copy(greeting.node, sizeof greeting.node, orders->node);
    retry_greeting_write(orders->retry.token, &greeting, line);
    channel_connect(&client->channel, orders->srun_host, orders->retry.port);
    channel_limit_silence(&client->channel, FENCE_AFTER);
    channel_send_line(&client->channel, line);
    client->state = channel_drain(&client->channel, CALL_PATIENCE) ? RETRY_HEARD : RETRY_CALLING;
}

bool retry_client_tend(struct retry_client *client, const struct watch_orders *orders)
{
    struct channel *channel = &client->channel;
    char line[LINE_SIZE];
    if (client->state == RETRY_CALLING && channel_flush(channel)) {
        client->state = channel->error ? RETRY_NONE : RETRY_HEARD;
        if (channel->error)
            fprintf(stderr,
                    "ddp: warning: this step cannot be restarted: no answer from ddp-retry on %s "
                    "port %u: %s\n",
                    orders->srun_host, orders->retry.port, strerror(channel->error));
    }
    if (client->state != RETRY_HEARD)
        return true;
    channel_receive(channel, line);
    return !channel->error;
}

void retry_client_tell(struct retry_client *client, const struct watch_orders *orders,
                       const struct outcome *outcome)
{
    char line[LINE_SIZE];
    if (client->state == RETRY_NONE)
        return;
    outcome_write(orders->retry.token, outcome, line);
    channel_send_line(&client->channel, line);
    channel_drain(&client->channel, 3 * SECOND);
    channel_close(&client->channel);
    client->state = RETRY_NONE;
}
