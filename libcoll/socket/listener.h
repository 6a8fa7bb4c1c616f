/*
 * A listening port. It keeps a bounded number of connections until each has proved the key and
 * sent its first frame. Strangers are dropped without a word.
 */
#ifndef COLL_SOCKET_LISTENER_H
#define COLL_SOCKET_LISTENER_H

#include "libcoll/socket/contact.h"

#include <coll.h>

enum { LISTENER_CALLERS = 64 };

typedef struct {
    channel_t channel;
    handshake_t handshake;
    bool proven;
    double since;
} caller_t;

/* All zeros is a closed listener. */
typedef struct {
    bool open;
    int fd;
    hmac_key_t key;
    double paused_until;
    int error; /* an errno while connections cannot be accepted */
    caller_t callers[LISTENER_CALLERS];
} listener_t;

/* Gets a proven caller's first frame. The channel is closed afterwards, unless it is moved away. */
typedef void listener_handler_t(void *context, channel_t *channel, const frame_t *frame);

/* Listens on `only`, or on all addresses if it is NULL. A `*port` of 0 is replaced by a free one.
 */
coll_status_t listener_open(listener_t *listener, hmac_key_t key, const struct in6_addr *only,
                            uint16_t *port);
void listener_close(listener_t *listener);

void listener_serve(listener_t *listener, listener_handler_t *handle, void *context);
void listener_watch(const listener_t *listener, watch_t *watch);

#endif
