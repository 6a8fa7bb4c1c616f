/* Lines over a socket that never blocks. */
#ifndef DDP_CHANNEL_H
#define DDP_CHANNEL_H

#include "spank/step/bulletin.h"

struct channel {
    int fd;    /* -1: closed */
    int error; /* why it is of no more use: an errno, EPIPE for an orderly close, or 0 */
    char in[LINE_SIZE];
    size_t in_length;
    char *out;
    size_t out_length, out_sent;
};

/* Starts to connect to a numeric host. Lines may be sent at once. A failure shows in `error`. */
void channel_connect(struct channel *channel, const char *host, uint32_t port);

/* Takes over a non-blocking socket. */
void channel_adopt(struct channel *channel, int fd);

void channel_close(struct channel *channel);

/* Has the kernel probe the peer, and fail the channel after this many seconds without an answer. A
 * peer that is only stopped still answers. */
void channel_limit_silence(struct channel *channel, int seconds);

/* These queue what the socket does not take. The first adds a line end. */
void channel_send_line(struct channel *channel, const char *line);
void channel_send_bulletin(struct channel *channel, const struct bulletin *bulletin);
void channel_send_word(struct channel *channel, enum bulletin_kind kind, uint32_t number);
void channel_send_greeting(struct channel *channel, const char *token, const char *node,
                           uint32_t task, uint32_t tasks);

/* Returns whether nothing is left in the queue. */
bool channel_flush(struct channel *channel);

/* Waits up to `wait` milliseconds for that. */
bool channel_drain(struct channel *channel, int wait);

/* Fills a `line` of LINE_SIZE with the next whole one, if there is one. */
bool channel_receive(struct channel *channel, char *line);

/* For poll(). */
short channel_events(const struct channel *channel);

/* Whether the peer's kernel has failed to acknowledge what was sent. */
bool channel_is_cut(const struct channel *channel);

#endif
