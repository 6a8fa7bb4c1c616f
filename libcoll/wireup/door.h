/*
 * A listening port. It keeps a bounded number of connections until each has proved the key and
 * sent its first frame. Strangers are dropped without a word.
 */
#ifndef COLL_WIREUP_DOOR_H
#define COLL_WIREUP_DOOR_H

#include "libcoll/wireup/handshake.h"

#include <coll.h>

enum { DOOR_GUESTS = 64 };

typedef struct {
    link_t link;
    handshake_t handshake;
    bool proven;
    double since;
} guest_t;

/* All zeros is a closed door. */
typedef struct {
    bool open;
    int fd;
    hmac_key_t key;
    double paused_until;
    int error; /* an errno while connections cannot be accepted */
    guest_t guests[DOOR_GUESTS];
} door_t;

/* Gets a proven guest's first frame. The link is closed afterwards, unless it is moved away. */
typedef void door_handler_t(void *context, link_t *link, const frame_t *frame);

/* Listens on all addresses. A `*port` of 0 is replaced by a free one. */
coll_status_t door_open(door_t *door, hmac_key_t key, uint16_t *port);
void door_close(door_t *door);

void door_serve(door_t *door, door_handler_t *handle, void *context);
void door_watch(const door_t *door, watch_t *watch);

#endif
