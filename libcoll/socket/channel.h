/* A socket that carries typed frames and never blocks, and the set that a thread sleeps on. */
#ifndef COLL_SOCKET_CHANNEL_H
#define COLL_SOCKET_CHANNEL_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WATCH_CAPACITY = 128, STRANGER_FRAME_BYTES = 2048, PROVEN_FRAME_BYTES = 16384 };

typedef struct {
    struct pollfd fds[WATCH_CAPACITY];
    nfds_t count;
    double until; /* in clock_seconds() */
} watch_t;

void watch_add(watch_t *watch, int fd, short events);
void watch_until(watch_t *watch, double time);
void watch_sleep(watch_t *watch);

typedef struct {
    uint32_t type, size;
    void *body; /* aligned; the channel's until its next receive, unless taken */
} frame_t;

/* All zeros is a closed channel. */
typedef struct {
    bool open;
    int fd;
    int error;      /* an errno, once nothing more can be received; EPIPE for end of file */
    int send_error; /* kept until all that the peer sent has been read */
    size_t limit;   /* a longer frame is EPROTO */
    uint32_t header[2];
    size_t received; /* of the header and the body */
    char *body;
    char *queue;
    size_t queued, sent;
} channel_t;

/* Takes over a non-blocking socket. */
channel_t channel_adopt(int fd);
void channel_close(channel_t *channel);
channel_t channel_move(channel_t *channel);

/* Allocates only for what the socket does not take at once. Does nothing on a closed channel. */
void channel_send(channel_t *channel, uint32_t type, const void *body, size_t size);

/* Sends what is queued, and returns whether a whole frame has come. If not, check `error`. */
bool channel_receive(channel_t *channel, frame_t *frame);

/* The body of the frame just received, for the caller to free. */
void *channel_take(channel_t *channel);

void channel_watch(const channel_t *channel, watch_t *watch);

/* Whether the peer's kernel has confirmed all that was sent. A stopped process's kernel does. */
bool channel_acknowledged(const channel_t *channel);

/* Whether an errno means that this process, not the other end, has run out of something. */
bool is_shortage(int error);

#endif
