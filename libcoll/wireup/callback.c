/* The wireup over a host program's own store. */
#include "libcoll/base/error.h"
#include "libcoll/base/util.h"
#include "libcoll/wireup/secret.h"
#include "libcoll/wireup/wireup.h"

#include <stdio.h>
#include <string.h>

enum { KEY_BYTES = 48, MOST_GENERATIONS = 1 << 20 };

typedef struct {
    wireup_t wireup;
    coll_store_t store;
    hmac_key_t key;
    unsigned generation;
    double since;
} callback_t;

/*
 * Anybody may be able to read and write the store, as with PyTorch's. So a contact is sealed there:
 * the place of its last address holds its HMAC, and the HMAC of that masks its listener's key.
 */
static struct in6_addr *tag_of(contact_t *contact)
{
    return &contact->addresses[CONTACT_ADDRESSES - 1];
}

static struct in6_addr sign(const callback_t *callback, contact_t contact)
{
    uint8_t mac[HMAC_BYTES];
    *tag_of(&contact) = in6addr_any;
    hmac(&callback->key, &contact, sizeof contact, mac);
    memcpy(tag_of(&contact), mac, sizeof(struct in6_addr));
    return *tag_of(&contact);
}

static void toggle_mask(const callback_t *callback, contact_t *contact)
{
    uint8_t mask[HMAC_BYTES];
    hmac(&callback->key, tag_of(contact), sizeof(struct in6_addr), mask);
    for (int i = 0; i < NONCE_BYTES; i++)
        contact->nonce[i] ^= mask[i];
}

static contact_t seal(const callback_t *callback, contact_t contact)
{
    contact.count -= contact.count == CONTACT_ADDRESSES;
    *tag_of(&contact) = sign(callback, contact);
    toggle_mask(callback, &contact);
    return contact;
}

static bool unseal(const callback_t *callback, contact_t *contact)
{
    toggle_mask(callback, contact);
    struct in6_addr expected = sign(callback, *contact);
    bool genuine = IN6_ARE_ADDR_EQUAL(&expected, tag_of(contact));
    *tag_of(contact) = in6addr_any;
    return genuine;
}

static const char *key_of(const callback_t *callback, int rank, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "libcoll/%u/%d", callback->generation, rank);
    return key;
}

static bool fetch(const callback_t *callback, int rank, contact_t *contact, size_t *size,
                  double seconds)
{
    char key[KEY_BYTES];
    return callback->store.get(callback->store.context, key_of(callback, rank, key), contact,
                               sizeof *contact, size, seconds) == 0;
}

/*
 * A process may use several stores, each with other company, so only the store can tell how often
 * it has been used: the generation is the first for which this rank has left no key.
 */
static coll_status_t callback_put(wireup_t *wireup, const contact_t *mine)
{
    callback_t *callback = (callback_t *)wireup;
    contact_t old;
    size_t size = 0;
    while (callback->generation < MOST_GENERATIONS &&
           fetch(callback, wireup->rank, &old, &size, 0) && size == sizeof old)
        callback->generation++;
    char key[KEY_BYTES];
    contact_t sealed = seal(callback, *mine);
    if (callback->store.put(callback->store.context, key_of(callback, wireup->rank, key), &sealed,
                            sizeof sealed))
        return error_set(COLL_ERR_WIREUP, "the store's put callback failed for the key %s", key);
    callback->since = clock_seconds();
    return COLL_OK;
}

static coll_status_t callback_get(wireup_t *wireup, int rank, contact_t *contact, double seconds)
{
    callback_t *callback = (callback_t *)wireup;
    double until = clock_seconds() + seconds;
    size_t size = 0;
    if (!fetch(callback, rank, contact, &size, seconds)) {
        wireup_pause(callback->since, until); /* in case the callback does not wait */
        return COLL_ERR_TIMEOUT;
    }
    char key[KEY_BYTES];
    if (!contact_decode(contact, contact, size))
        return error_set(COLL_ERR_WIREUP,
                         "the store's get callback gave %zu bytes for the key %s that libcoll did "
                         "not put there; it must keep binary values whole",
                         size, key_of(callback, rank, key));
    if (!unseal(callback, contact))
        return error_set(
            COLL_ERR_CONFIG,
            "rank %d in the store has another COLL_SECRET or secret file; " SECRET_CURE, rank);
    return COLL_OK;
}

coll_status_t callback_open(const coll_config_t *config, wireup_t **wireup)
{
    wireup_t start = {"callback",          config->rank,        config->size,
                      .put = callback_put, .get = callback_get, .advice = secret_advice()};
    hmac_key_t key = {0};
    coll_status_t status = config->size > 1 ? secret_read(env_is_loopback(), &key) : COLL_OK;
    if (!status)
        status = wireup_create(&start, sizeof(callback_t), wireup);
    if (status)
        return status;
    callback_t *callback = (callback_t *)*wireup;
    callback->store = config->store;
    callback->key = key;
    return COLL_OK;
}
