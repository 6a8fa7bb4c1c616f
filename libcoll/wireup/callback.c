/* The wireup over a host program's own store. */
#include "libcoll/base/error.h"
#include "libcoll/base/util.h"
#include "libcoll/wireup/wireup.h"

#include <stdio.h>

enum { KEY_BYTES = 48, MOST_GENERATIONS = 1 << 20 };

typedef struct {
    wireup_t wireup;
    coll_store_t store;
    unsigned generation;
    double since;
} callback_t;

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
    if (callback->store.put(callback->store.context, key_of(callback, wireup->rank, key), mine,
                            sizeof *mine))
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
    return COLL_OK;
}

coll_status_t callback_open(const coll_config_t *config, wireup_t **wireup)
{
    wireup_t start = {"callback", config->rank, config->size, .put = callback_put,
                      .get = callback_get};
    coll_status_t status = wireup_create(&start, sizeof(callback_t), wireup);
    if (!status)
        ((callback_t *)*wireup)->store = config->store;
    return status;
}
