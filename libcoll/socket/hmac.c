#include "libcoll/socket/hmac.h"

hmac_key_t hmac_key(const void *secret, size_t size)
{
    hmac_key_t key;
    hmac_sha256_set_key(&key, size, secret);
    return key;
}

void hmac(const hmac_key_t *key, const void *data, size_t size, uint8_t mac[HMAC_BYTES])
{
    hmac_key_t state = *key;
    hmac_sha256_update(&state, size, data);
    hmac_sha256_digest(&state, HMAC_BYTES, mac);
}
