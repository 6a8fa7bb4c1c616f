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

struct seat {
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
    struct seat seats[]; /* by node rank, and then the callers */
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
    struct roll *roll = calloc(1, sizeof *roll + count * sizeof *roll->seats);
    if (!roll || !(roll->fds = calloc(count + 2, sizeof *roll->fds))) {
        free(roll);
        fail(problem, "out of memory");
        return NULL;
    }
    roll->setup = setup;
    roll->listener = listener;
    roll->count = count;
    for (uint32_t i = 0; i < count; i++)
        roll->seats[i].channel.fd = -1;
    return roll;
}

void roll_announce(struct roll *roll, const char *line)
{
    text_copy(roll->announcement, sizeof roll->announcement, line);
    for (uint32_t i = 1; i < roll->setup->nodes; i++)
        if (roll->seats[i].channel.fd >= 0)
            channel_send_line(&roll->seats[i].channel, line);
}

static void hear_caller(struct roll *roll, struct channel *channel)
{
    char line[LINE_SIZE];
    struct greeting greeting;
    bool has_spoken = channel_receive(channel, line);
    if (has_spoken && greeting_read(line, roll->setup->secret, &greeting) && *greeting.node &&
        greeting.task && greeting.task < roll->setup->nodes && !*roll->seats[greeting.task].node) {
        struct seat *seat = &roll->seats[greeting.task];
        text_copy(seat->node, sizeof seat->node, greeting.node);
        seat->channel = *channel;
        *channel = (struct channel){.fd = -1};
        roll->turnout.called++;
        if (*roll->announcement)
            channel_send_line(&seat->channel, roll->announcement);
    } else if (has_spoken || channel->error) {
        channel_close(channel);
    }
}

static void hear_worker(struct roll *roll, struct seat *seat)
{
    char line[LINE_SIZE];
    channel_flush(&seat->channel);
    while (channel_receive(&seat->channel, line)) {
        if (!seat->has_joined && strcmp(line, WORD_JOINED) == 0) {
            seat->has_joined = true;
            roll->turnout.joined++;
        }
    }
    if (seat->channel.error) {
        channel_close(&seat->channel);
        roll->turnout.gone++;
    }
}

static void accept_callers(struct roll *roll)
{
    for (int i = 0, fd; i < CALLERS && (fd = accept4(roll->listener, NULL, NULL,
                                                     SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;
         i++) {
        struct channel *channel =
            &roll->seats[roll->setup->nodes + roll->calls++ % CALLERS].channel;
        channel_close(channel);
        channel_adopt(channel, fd);
        hear_caller(roll, channel);
    }
}

void roll_serve(struct roll *roll, int fd)
{
    struct pollfd *fds = roll->fds, *listener = fds + roll->count;
    for (uint32_t i = 0; i < roll->count; i++)
        fds[i] =
            (struct pollfd){roll->seats[i].channel.fd, channel_events(&roll->seats[i].channel), 0};
    listener[0] = (struct pollfd){.fd = roll->listener, .events = POLLIN};
    listener[1] = (struct pollfd){.fd = fd, .events = POLLIN};
    poll(fds, roll->count + 2, NODE_TICK);
    for (uint32_t i = 0; i < roll->count; i++) {
        if (fds[i].revents && i < roll->setup->nodes)
            hear_worker(roll, &roll->seats[i]);
        else if (fds[i].revents)
            hear_caller(roll, &roll->seats[i].channel);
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
        const struct seat *seat = &roll->seats[i];
        if (seat->has_joined || absent++ >= NAMES_SHOWN)
            continue;
        text_append(names, size, "%s%s", *names ? ", " : "", seat->node);
        if (!*seat->node)
            text_append(names, size, "the node of rank %u", i);
    }
    if (absent > NAMES_SHOWN)
        text_append(names, size, " and %u more", absent - NAMES_SHOWN);
}
