#include "spank/base/clock.h"
#include "spank/exchange/channel.h"
#include "spank/run/ray/node.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* Seconds. Longer than the minute for which a raylet waits for its head. */
enum { SILENCE_MOST = 120 };

/* Open until the process ends, so that the head hears of a failure no sooner than srun. */
static struct channel head = {.fd = -1};

static void call_head(const struct setup *setup)
{
    channel_close(&head);
    channel_connect(&head, setup->head, setup->port + PORT_ROLL);
    channel_limit_silence(&head, SILENCE_MOST);
    channel_send_greeting(&head, setup->secret, setup->node, setup->node_rank, setup->nodes);
}

/* Waits a tick at most. Returns whether the head has sent a line. */
static bool listen_to_head(struct node *node, char *line)
{
    if (channel_receive(&head, line))
        return true;
    struct pollfd fds[] = {{.fd = node->family.fd, .events = POLLIN},
                           {.fd = head.error ? -1 : head.fd, .events = channel_events(&head)}};
    poll(fds, COUNT_OF(fds), NODE_TICK);
    family_take_news(&node->family);
    channel_flush(&head);
    return channel_receive(&head, line);
}

static int await_head(struct node *node, char *line)
{
    const struct setup *setup = node->setup;
    struct problem problem;
    call_head(setup);
    for (int64_t called = clock_now(); !listen_to_head(node, line);) {
        if (node->family.request)
            return 128 + node->family.request;
        /* A head that is only slow has said so by now. */
        if (clock_now() >= setup->deadline + NODE_GRACE / 2)
            return node_fail(node,
                             "no word from Ray's head, at %s port %u, after %u s (--timeout)%s%s",
                             setup->head, setup->port + PORT_ROLL, setup->timeout,
                             head.error ? ": " : "", head.error ? strerror(head.error) : "");
        if (head.error && clock_now() - called >= SECOND / 2) {
            call_head(setup);
            called = clock_now();
        }
    }
    if (!text_starts_with(line, WORD_START))
        return EXIT_SUCCESS;
    if (!folder_adopt(&node->folder, line + strlen(WORD_START), &problem) ||
        !node_start_ray(node, &problem))
        return node_fail(node, "%s", problem.text);
    return NODE_GOES_ON;
}

/* If the head has crashed, its task is to be the first to fail. */
static int lose_head(struct node *node)
{
    poll(NULL, 0, SECOND);
    family_take_news(&node->family);
    if (node->family.request)
        return 128 + node->family.request;
    return node_fail(node, "lost Ray's head, at %s: %s", node->setup->head, strerror(head.error));
}

static int serve(struct node *node, char *line)
{
    const struct family *family = &node->family;
    int code = NODE_GOES_ON;
    for (bool has_joined = false; code == NODE_GOES_ON;) {
        /* srun returns the highest status, which is to be the head's. */
        if (listen_to_head(node, line))
            return EXIT_SUCCESS;
        if (head.error)
            return lose_head(node);
        /* Once the driver may run, a signal is its to answer, and it may need us for that. */
        if (!has_joined)
            code = node_check_start(node);
        else if (*family->lost)
            code = node_mourn(node);
        if (code == NODE_GOES_ON && !has_joined && !family->child) {
            has_joined = true;
            channel_send_line(&head, WORD_JOINED);
        }
    }
    return code;
}

/* A task that left before the one that failed would be named as a likely cause. */
static void outlast_head(void)
{
    if (!head.error)
        poll(&(struct pollfd){.fd = head.fd, .events = POLLIN}, 1, NODE_GRACE);
    poll(NULL, 0, SECOND);
}

int worker_run(struct node *node)
{
    char line[LINE_SIZE] = ""; /* the head's latest */
    int code = await_head(node, line);
    if (code == NODE_GOES_ON)
        code = serve(node, line);
    node_clear(node);
    if (code == EXIT_SUCCESS && strcmp(line, WORD_STOP) != 0)
        outlast_head();
    return code;
}
