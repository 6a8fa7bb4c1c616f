#include "libcoll/socket/handshake.h"

#include <nettle/memops.h>
#include <string.h>
#include <sys/random.h>

handshake_t handshake_start(void)
{
    handshake_t handshake = {0};
    /* contact_create has seen this call work, and so short a request is never cut. */
    (void)!getrandom(handshake.mine.nonce, NONCE_BYTES, 0);
    return handshake;
}

/* The role keeps one end's proof from being replayed as the other's. */
static void prove(const hmac_key_t *key, uint8_t role, const uint8_t *challenge,
                  const uint8_t *own_nonce, uint8_t proof[HMAC_BYTES])
{
    uint8_t text[1 + 2 * NONCE_BYTES] = {role};
    memcpy(text + 1, challenge, NONCE_BYTES);
    memcpy(text + 1 + NONCE_BYTES, own_nonce, NONCE_BYTES);
    hmac(key, text, sizeof text, proof);
}

static bool is_proof(const handshake_t *handshake, const hmac_key_t *key, uint8_t role,
                     const uint8_t *proof)
{
    uint8_t expected[HMAC_BYTES];
    prove(key, role, handshake->mine.nonce, handshake->their_nonce, expected);
    return memeql_sec(expected, proof, HMAC_BYTES);
}

static const greeting_t *greeting_of(const frame_t *frame)
{
    return frame->type == GREETING_FRAME && frame->size == sizeof(greeting_t) ? frame->body : NULL;
}

outcome_t handshake_serve(handshake_t *handshake, const hmac_key_t *key, const frame_t *frame)
{
    const greeting_t *theirs = greeting_of(frame);
    if (!theirs)
        return HANDSHAKE_JUNK;
    memcpy(handshake->their_nonce, theirs->nonce, NONCE_BYTES);
    if (!is_proof(handshake, key, 'C', theirs->proof))
        return HANDSHAKE_DENIED;
    prove(key, 'S', theirs->nonce, handshake->mine.nonce, handshake->mine.proof);
    return HANDSHAKE_PROVEN;
}

outcome_t handshake_call(handshake_t *handshake, const hmac_key_t *key, const frame_t *frame)
{
    const greeting_t *theirs = greeting_of(frame);
    if (!theirs)
        return HANDSHAKE_JUNK;
    if (handshake->challenged)
        return is_proof(handshake, key, 'S', theirs->proof) ? HANDSHAKE_PROVEN : HANDSHAKE_DENIED;
    handshake->challenged = true;
    memcpy(handshake->their_nonce, theirs->nonce, NONCE_BYTES);
    prove(key, 'C', theirs->nonce, handshake->mine.nonce, handshake->mine.proof);
    return HANDSHAKE_PENDING;
}
