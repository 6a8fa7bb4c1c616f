/*
 * Both ends of a new connection prove that they know a key, without sending it. The server offers
 * a challenge; the client proves itself and challenges back; only then does the server prove
 * itself, so that a stranger gets nothing to guess the key from. No I/O.
 */
#ifndef COLL_SOCKET_HANDSHAKE_H
#define COLL_SOCKET_HANDSHAKE_H

#include "libcoll/socket/channel.h"
#include "libcoll/socket/hmac.h"

/* The frame type of a greeting. It changes with the protocol, and differs by byte order. */
enum { GREETING_FRAME = 0x326c6f63, NONCE_BYTES = 16 };

typedef struct {
    uint8_t nonce[NONCE_BYTES];
    uint8_t proof[HMAC_BYTES];
} greeting_t;

typedef enum { HANDSHAKE_PENDING, HANDSHAKE_PROVEN, HANDSHAKE_DENIED, HANDSHAKE_JUNK } outcome_t;

typedef struct {
    greeting_t mine; /* to send: by the server at the start, and by both after each step */
    uint8_t their_nonce[NONCE_BYTES];
    bool challenged;
} handshake_t;

/* Draws this end's challenge. */
handshake_t handshake_start(void);

/* The server sends `mine` again after PROVEN and DENIED, the client only after PENDING. */
outcome_t handshake_serve(handshake_t *handshake, const hmac_key_t *key, const frame_t *frame);
outcome_t handshake_call(handshake_t *handshake, const hmac_key_t *key, const frame_t *frame);

#endif
