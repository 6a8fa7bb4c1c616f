/* HMAC-SHA-256, from Nettle. */
#ifndef COLL_SOCKET_HMAC_H
#define COLL_SOCKET_HMAC_H

#include <nettle/hmac.h>

enum { HMAC_BYTES = SHA256_DIGEST_SIZE };

typedef struct hmac_sha256_ctx hmac_key_t;

hmac_key_t hmac_key(const void *secret, size_t size);
void hmac(const hmac_key_t *key, const void *data, size_t size, uint8_t mac[HMAC_BYTES]);

#endif
