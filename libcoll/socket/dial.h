/* Calls a listener at each of its addresses, and keeps the first connection that proves the key. */
#ifndef COLL_SOCKET_DIAL_H
#define COLL_SOCKET_DIAL_H

#include "libcoll/socket/contact.h"

/* All zeros is an idle dial. */
typedef struct {
    bool active;
    contact_t contact;
    hmac_key_t key;
    int started; /* addresses tried so far */
    double next_start;
    channel_t channels[CONTACT_ADDRESSES];
    handshake_t handshakes[CONTACT_ADDRESSES];
    int address; /* the one that answered, or the one that `error` is about */
    int error;   /* an errno: EKEYREJECTED for another key, EPROTO for another program */
} dial_t;

void dial_start(dial_t *dial, const contact_t *contact, hmac_key_t key);
void dial_stop(dial_t *dial);

/* Never blocks. Returns true when the dial has ended: with `*channel` open, or with `error` set. */
bool dial_advance(dial_t *dial, channel_t *channel);

void dial_watch(const dial_t *dial, watch_t *watch);

/* Whether some kernel has accepted the call, though no process may have answered it. */
bool dial_connected(const dial_t *dial);

#endif
