#include "spank/exchange/channel.h"

#include "spank/base/clock.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Enough for the picture of the largest step. */
enum { QUEUE_MOST = 64 << 20 };

static void set_option(const struct channel *channel, int level, int name, int value)
{
    setsockopt(channel->fd, level, name, &value, sizeof value);
}

void channel_adopt(struct channel *channel, int fd)
{
    *channel = (struct channel){.fd = fd, .error = fd < 0 ? errno : 0};
    set_option(channel, IPPROTO_TCP, TCP_NODELAY, true);
}

void channel_connect(struct channel *channel, const char *host, uint32_t port)
{
    struct sockaddr_storage address = {0};
    socklen_t length = network_socket_address(host, port, &address);
    channel_adopt(channel,
                  socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!channel->error && connect(channel->fd, (struct sockaddr *)&address, length) != 0 &&
        errno != EINPROGRESS)
        channel->error = errno;
}

void channel_close(struct channel *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    free(channel->out);
    *channel = (struct channel){.fd = -1, .error = channel->error ? channel->error : EPIPE};
}

void channel_limit_silence(struct channel *channel, int seconds)
{
    set_option(channel, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(channel, IPPROTO_TCP, TCP_KEEPIDLE, 3);
    set_option(channel, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(channel, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * SECOND);
}

bool channel_flush(struct channel *channel)
{
    while (!channel->error && channel->out_sent < channel->out_length) {
        ssize_t count = send(channel->fd, channel->out + channel->out_sent,
                             channel->out_length - channel->out_sent, MSG_NOSIGNAL);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return false;
        if (count < 0)
            channel->error = errno;
        else
            channel->out_sent += (size_t)count;
    }
    free(channel->out);
    channel->out = NULL;
    channel->out_length = channel->out_sent = 0;
    return true;
}

bool channel_drain(struct channel *channel, int wait)
{
    for (int64_t end = clock_now() + wait, left; !channel_flush(channel);) {
        if ((left = end - clock_now()) <= 0)
            return false;
        poll(&(struct pollfd){.fd = channel->fd, .events = POLLOUT}, 1, (int)left);
    }
    return !channel->error;
}

void channel_send_line(struct channel *channel, const char *line)
{
    if (channel->error)
        return;
    size_t length = strlen(line), total = channel->out_length + length + 1;
    char *out = total <= QUEUE_MOST ? realloc(channel->out, total) : NULL;
    if (!out) {
        channel->error = ENOBUFS;
        return;
    }
    *(char *)mempcpy(out + channel->out_length, line, length) = '\n';
    channel->out = out;
    channel->out_length = total;
    channel_flush(channel);
}

void channel_send_bulletin(struct channel *channel, const struct bulletin *bulletin)
{
    char line[LINE_SIZE];
    bulletin_write(bulletin, line);
    channel_send_line(channel, line);
}

void channel_send_greeting(struct channel *channel, const char *token, const char *node,
                           uint32_t task, uint32_t tasks)
{
    struct greeting greeting = {.task = task, .tasks = tasks};
    char line[LINE_SIZE];
    text_copy(greeting.token, sizeof greeting.token, token);
    text_copy(greeting.node, sizeof greeting.node, node);
    greeting_write(&greeting, line);
    channel_send_line(channel, line);
}

void channel_send_word(struct channel *channel, enum bulletin_kind kind, uint32_t number)
{
    channel_send_bulletin(channel, &(struct bulletin){.kind = kind, .number = number});
}

/* Reads on after a failed send: the peer's last words may still be there. */
bool channel_receive(struct channel *channel, char *line)
{
    char *end;
    while (!(end = memchr(channel->in, '\n', channel->in_length))) {
        size_t room = sizeof channel->in - channel->in_length;
        ssize_t count = room ? recv(channel->fd, channel->in + channel->in_length, room, 0) : 0;
        if (count <= 0) {
            if (!channel->error && (count == 0 || (errno != EAGAIN && errno != EINTR)))
                channel->error = count ? errno : EPIPE;
            return false;
        }
        channel->in_length += (size_t)count;
    }
    size_t length = (size_t)(end - channel->in) + 1;
    *end = '\0';
    memcpy(line, channel->in, length);
    channel->in_length -= length;
    memmove(channel->in, end + 1, channel->in_length);
    return true;
}

short channel_events(const struct channel *channel)
{
    return channel->out ? POLLIN | POLLOUT : POLLIN;
}

bool channel_is_cut(const struct channel *channel)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    /* Without a route nothing leaves, and the kernel counts probes instead. */
    return getsockopt(channel->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           (info.tcpi_retransmits > 1 || info.tcpi_probes > 1 || info.tcpi_backoff > 1);
}
