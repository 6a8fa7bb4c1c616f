#include "libcoll/socket/channel.h"

#include "libcoll/base/util.h"

#include <errno.h>
#include <linux/sockios.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HEADER_BYTES = 2 * sizeof(uint32_t) };

bool is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

void watch_add(watch_t *watch, int fd, short events)
{
    watch->fds[watch->count++] = (struct pollfd){.fd = fd, .events = events};
}

void watch_until(watch_t *watch, double time)
{
    watch->until = fmin(watch->until, time);
}

void watch_sleep(watch_t *watch)
{
    double seconds = fmin(fmax(watch->until - clock_seconds(), 0), 86400);
    struct timespec span = {(time_t)seconds, (long)((seconds - floor(seconds)) * 1e9)};
    if (ppoll(watch->fds, watch->count, &span, NULL) < 0 && errno != EINTR)
        usleep(1000); /* Callers try every socket anyway, so this degrades to polling. */
}

channel_t channel_adopt(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return (channel_t){.open = true, .fd = fd, .limit = STRANGER_FRAME_BYTES};
}

void channel_close(channel_t *channel)
{
    if (channel->open)
        close(channel->fd);
    free(channel->body);
    free(channel->queue);
    *channel = (channel_t){0};
}

channel_t channel_move(channel_t *channel)
{
    channel_t moved = *channel;
    *channel = (channel_t){0};
    return moved;
}

/* Returns the bytes that need no queueing: all of them once the socket has failed. */
static size_t write_some(channel_t *channel, struct iovec *parts, size_t count, size_t size)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t written =
        channel->send_error ? (ssize_t)size : sendmsg(channel->fd, &message, MSG_NOSIGNAL);
    if (written >= 0)
        return (size_t)written;
    if (errno == EAGAIN)
        return 0;
    channel->send_error = errno;
    return size;
}

void channel_send(channel_t *channel, uint32_t type, const void *body, size_t size)
{
    if (!channel->open || channel->error)
        return;
    uint32_t header[2] = {type, (uint32_t)size};
    struct iovec parts[2] = {{header, HEADER_BYTES}, {(void *)body, size}};
    size_t total = HEADER_BYTES + size;
    size_t written = channel->queued ? 0 : write_some(channel, parts, 2, total);
    if (written == total)
        return;
    char *queue = realloc(channel->queue, channel->queued + total);
    if (!queue) {
        channel->error = ENOMEM;
        return;
    }
    memcpy(queue + channel->queued, header, HEADER_BYTES);
    if (size)
        memcpy(queue + channel->queued + HEADER_BYTES, body, size);
    channel->queue = queue;
    channel->queued += total;
    channel->sent += written;
}

static void flush(channel_t *channel)
{
    if (!channel->queued)
        return;
    struct iovec rest = {channel->queue + channel->sent, channel->queued - channel->sent};
    channel->sent += write_some(channel, &rest, 1, rest.iov_len);
    if (channel->sent == channel->queued) {
        free(channel->queue);
        channel->queue = NULL;
        channel->queued = channel->sent = 0;
    }
}

/* Reads the part of the frame from byte `first` to byte `end`, and returns whether it is whole. */
static bool read_part(channel_t *channel, void *part, size_t first, size_t end)
{
    if (channel->received >= end)
        return true;
    ssize_t got =
        recv(channel->fd, (char *)part + channel->received - first, end - channel->received, 0);
    if (got > 0)
        channel->received += (size_t)got;
    else if (got == 0)
        channel->error = channel->send_error ? channel->send_error : EPIPE;
    else
        channel->error = errno == EAGAIN ? channel->send_error : errno;
    return channel->received == end;
}

bool channel_receive(channel_t *channel, frame_t *frame)
{
    if (!channel->open || channel->error)
        return false;
    flush(channel);
    if (channel->received == 0)
        free(channel_take(channel));
    if (!read_part(channel, channel->header, 0, HEADER_BYTES))
        return false;
    uint32_t size = channel->header[1];
    if (size > channel->limit) {
        channel->error = EPROTO;
        return false;
    }
    if (!channel->body)
        channel->body = malloc(max_size(size, 1));
    if (!channel->body) {
        channel->error = ENOMEM;
        return false;
    }
    if (!read_part(channel, channel->body, HEADER_BYTES, HEADER_BYTES + (size_t)size))
        return false;
    channel->received = 0;
    *frame = (frame_t){channel->header[0], size, channel->body};
    return true;
}

void *channel_take(channel_t *channel)
{
    void *body = channel->body;
    channel->body = NULL;
    return body;
}

void channel_watch(const channel_t *channel, watch_t *watch)
{
    if (channel->open)
        watch_add(watch, channel->fd, channel->queued ? POLLIN | POLLOUT : POLLIN);
    if (channel->error)
        watch_until(watch, 0);
}

bool channel_acknowledged(const channel_t *channel)
{
    int outstanding = 0;
    struct tcp_info info = {0};
    ioctl(channel->fd, SIOCOUTQ, &outstanding);
    getsockopt(channel->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    /* A stopped reader's window may be full. Its kernel then answers the window probes. */
    return outstanding == 0 || (info.tcpi_unacked == 0 && info.tcpi_probes == 0);
}
