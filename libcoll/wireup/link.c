#include "libcoll/wireup/link.h"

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

link_t link_adopt(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return (link_t){.open = true, .fd = fd, .limit = STRANGER_FRAME_BYTES};
}

void link_close(link_t *link)
{
    if (link->open)
        close(link->fd);
    free(link->body);
    free(link->queue);
    *link = (link_t){0};
}

link_t link_move(link_t *link)
{
    link_t moved = *link;
    *link = (link_t){0};
    return moved;
}

/* Returns the bytes that need no queueing: all of them once the socket has failed. */
static size_t write_some(link_t *link, struct iovec *parts, size_t count, size_t size)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t written = link->send_error ? (ssize_t)size : sendmsg(link->fd, &message, MSG_NOSIGNAL);
    if (written >= 0)
        return (size_t)written;
    if (errno == EAGAIN)
        return 0;
    link->send_error = errno;
    return size;
}

void link_send(link_t *link, uint32_t type, const void *body, size_t size)
{
    if (!link->open || link->error)
        return;
    uint32_t header[2] = {type, (uint32_t)size};
    struct iovec parts[2] = {{header, HEADER_BYTES}, {(void *)body, size}};
    size_t total = HEADER_BYTES + size;
    size_t written = link->queued ? 0 : write_some(link, parts, 2, total);
    if (written == total)
        return;
    char *queue = realloc(link->queue, link->queued + total);
    if (!queue) {
        link->error = ENOMEM;
        return;
    }
    memcpy(queue + link->queued, header, HEADER_BYTES);
    if (size)
        memcpy(queue + link->queued + HEADER_BYTES, body, size);
    link->queue = queue;
    link->queued += total;
    link->sent += written;
}

static void flush(link_t *link)
{
    if (!link->queued)
        return;
    struct iovec rest = {link->queue + link->sent, link->queued - link->sent};
    link->sent += write_some(link, &rest, 1, rest.iov_len);
    if (link->sent == link->queued) {
        free(link->queue);
        link->queue = NULL;
        link->queued = link->sent = 0;
    }
}

/* Reads the part of the frame from byte `first` to byte `end`, and returns whether it is whole. */
static bool read_part(link_t *link, void *part, size_t first, size_t end)
{
    if (link->received >= end)
        return true;
    ssize_t got = recv(link->fd, (char *)part + link->received - first, end - link->received, 0);
    if (got > 0)
        link->received += (size_t)got;
    else if (got == 0)
        link->error = link->send_error ? link->send_error : EPIPE;
    else
        link->error = errno == EAGAIN ? link->send_error : errno;
    return link->received == end;
}

bool link_receive(link_t *link, frame_t *frame)
{
    if (!link->open || link->error)
        return false;
    flush(link);
    if (link->received == 0)
        free(link_take(link));
    if (!read_part(link, link->header, 0, HEADER_BYTES))
        return false;
    uint32_t size = link->header[1];
    if (size > link->limit) {
        link->error = EPROTO;
        return false;
    }
    if (!link->body)
        link->body = malloc(max_size(size, 1));
    if (!link->body) {
        link->error = ENOMEM;
        return false;
    }
    if (!read_part(link, link->body, HEADER_BYTES, HEADER_BYTES + (size_t)size))
        return false;
    link->received = 0;
    *frame = (frame_t){link->header[0], size, link->body};
    return true;
}

void *link_take(link_t *link)
{
    void *body = link->body;
    link->body = NULL;
    return body;
}

void link_watch(const link_t *link, watch_t *watch)
{
    if (link->open)
        watch_add(watch, link->fd, link->queued ? POLLIN | POLLOUT : POLLIN);
    if (link->error)
        watch_until(watch, 0);
}

bool link_acknowledged(const link_t *link)
{
    int outstanding = 0;
    struct tcp_info info = {0};
    ioctl(link->fd, SIOCOUTQ, &outstanding);
    getsockopt(link->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    /* A stopped reader's window may be full. Its kernel then answers the window probes. */
    return outstanding == 0 || (info.tcpi_unacked == 0 && info.tcpi_probes == 0);
}
