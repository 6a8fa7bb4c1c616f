/* HMAC-SHA-256 (RFC 2104, FIPS 180-4), here so that libcoll loads no crypto library. */
#ifndef COLL_SOCKET_HMAC_H
#define COLL_SOCKET_HMAC_H

#include <stddef.h>
#include <stdint.h>

enum { HMAC_BYTES = 32 };

typedef struct {
    uint8_t bytes[64];
} hmac_key_t;

hmac_key_t hmac_key(const void *secret, size_t size);
void hmac(const hmac_key_t *key, const void *data, size_t size, uint8_t mac[HMAC_BYTES]);

#endif
