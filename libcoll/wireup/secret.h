/* The secret that keeps strangers out where no launcher vouches for the ranks. */
#ifndef COLL_WIREUP_SECRET_H
#define COLL_WIREUP_SECRET_H

#include "libcoll/socket/hmac.h"

#include <coll.h>
#include <stdbool.h>

#define SECRET_FILE ".libcoll-secret"
#define SECRET_CURE                                                                             \
    "give all ranks the same COLL_SECRET, or run them as one user with the same ~/" SECRET_FILE \
    " on every host"

/*
 * From COLL_SECRET, or else from a private file in the user's home, which the first caller makes.
 * Ranks that are known to be on `one_host` can do without a home.
 */
coll_status_t secret_read(bool one_host, hmac_key_t *key);

/* For an init that times out; NULL if COLL_SECRET is set. */
const char *secret_advice(void);

#endif
