#include "spank/run/ray/roll.h"

#include "spank/base/ports.h"
#include "spank/exchange/channel.h"
#include "spank/run/ray/node.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* A caller that has not greeted yet gives way to a later one. If it is a worker, it calls again. */
enum { CALLERS = 64, NAMES_SHOWN = 8 };

struct worker {
    struct channel channel;
    char node[NODE_NAME_SIZE]; /* empty until it has greeted */
    bool has_joined;
};

struct roll {
    const struct setup *setup;
    int listener;
    char announcement[LINE_SIZE];
    struct turnout turnout;
    uint32_t count, calls;
    struct pollfd *fds;
    struct worker workers[]; /* by node rank, and then the callers */
};

struct roll *roll_open(const struct setup *setup, struct problem *problem)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    uint32_t port = setup->port + PORT_ROLL, count = setup->nodes + CALLERS;
    int listener = ports_listen(port, port, &port, problem);
    if (listener < 0)
        return NULL;
    struct roll *roll = calloc(1, sizeof *roll + count * sizeof *roll->workers);
    if (!roll || !(roll->fds = calloc(count + 2, sizeof *roll->fds))) {
        free(roll);
        fail(problem, "out of memory");
        return NULL;
    }
    roll->setup = setup;
    roll->listener = listener;
    roll->count = count;
    for (uint32_t i = 0; i < count; i++)
        roll->workers[i].channel.fd = -1;
    return roll;
}

void roll_announce(struct roll *roll, const char *line)
{
    text_copy(roll->announcement, sizeof roll->announcement, line);
    for (uint32_t i = 1; i < roll->setup->nodes; i++)
        if (roll->workers[i].channel.fd >= 0)
            channel_send_line(&roll->workers[i].channel, line);
}

static void hear_caller(struct roll *roll, struct channel *channel)
{
    char line[LINE_SIZE];
    struct greeting greeting;
    bool has_spoken = channel_receive(channel, line);
    if (has_spoken && greeting_read(line, roll->setup->secret, &greeting) && *greeting.node &&
        greeting.task && greeting.task < roll->setup->nodes &&
        !*roll->workers[greeting.task].node) {
        struct worker *worker = &roll->workers[greeting.task];
        text_copy(worker->node, sizeof worker->node, greeting.node);
        worker->channel = *channel;
        *channel = (struct channel){.fd = -1};
        roll->turnout.called++;
        if (*roll->announcement)
            channel_send_line(&worker->channel, roll->announcement);
    } else if (has_spoken || channel->error) {
        channel_close(channel);
    }
}

static void hear_worker(struct roll *roll, struct worker *worker)
{
    char line[LINE_SIZE];
    channel_flush(&worker->channel);
    while (channel_receive(&worker->channel, line)) {
        if (!worker->has_joined && strcmp(line, WORD_JOINED) == 0) {
            worker->has_joined = true;
            roll->turnout.joined++;
        }
    }
    if (worker->channel.error) {
        channel_close(&worker->channel);
        roll->turnout.gone++;
    }
}

static void accept_callers(struct roll *roll)
{
    for (int i = 0, fd; i < CALLERS && (fd = accept4(roll->listener, NULL, NULL,
                                                     SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;
         i++) {
        struct channel *channel =
            &roll->workers[roll->setup->nodes + roll->calls++ % CALLERS].channel;
        channel_close(channel);
        channel_adopt(channel, fd);
        hear_caller(roll, channel);
    }
}

void roll_serve(struct roll *roll, int fd)
{
    struct pollfd *fds = roll->fds, *listener = fds + roll->count;
    for (uint32_t i = 0; i < roll->count; i++)
        fds[i] = (struct pollfd){roll->workers[i].channel.fd,
                                 channel_events(&roll->workers[i].channel), 0};
    listener[0] = (struct pollfd){.fd = roll->listener, .events = POLLIN};
    listener[1] = (struct pollfd){.fd = fd, .events = POLLIN};
    poll(fds, roll->count + 2, NODE_TICK);
    for (uint32_t i = 0; i < roll->count; i++) {
        if (fds[i].revents && i < roll->setup->nodes)
            hear_worker(roll, &roll->workers[i]);
        else if (fds[i].revents)
            hear_caller(roll, &roll->workers[i].channel);
    }
    if (listener->revents)
        accept_callers(roll);
}

struct turnout roll_turnout(const struct roll *roll)
{
    return roll->turnout;
}

void roll_absent(const struct roll *roll, char *names, size_t size)
{
    uint32_t absent = 0;
    *names = '\0';
    for (uint32_t i = 1; i < roll->setup->nodes; i++) {
        const struct worker *worker = &roll->workers[i];
        if (worker->has_joined || absent++ >= NAMES_SHOWN)
            continue;
        text_append(names, size, "%s%s", *names ? ", " : "", worker->node);
        if (!*worker->node)
            text_append(names, size, "the node of rank %u", i);
    }
    if (absent > NAMES_SHOWN)
        text_append(names, size, " and %u more", absent - NAMES_SHOWN);
}
