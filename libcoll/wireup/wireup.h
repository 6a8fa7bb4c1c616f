/*
 * A wireup tells a process its rank and lets it find another rank's contact. It lives only inside
 * coll_init, and on the calling thread.
 */
#ifndef COLL_WIREUP_WIREUP_H
#define COLL_WIREUP_WIREUP_H

#include "libcoll/socket/contact.h"

typedef struct wireup wireup_t;

/* A wireup's own state begins with this. A world of one only has `close` called. */
struct wireup {
    const char *name;
    int rank, size;

    coll_status_t (*put)(wireup_t *wireup, const contact_t *mine);

    /*
     * Waits for about `seconds`. COLL_ERR_TIMEOUT means "not yet", and records no message; any
     * other failure is final.
     */
    coll_status_t (*get)(wireup_t *wireup, int rank, contact_t *contact, double seconds);

    /* Optional. Leaves word of a failed init for latecomers; `close` waits for them `until`. */
    void (*fail)(wireup_t *wireup, coll_status_t status, const char *text, double until);

    void (*close)(wireup_t *wireup); /* optional; wireup_close frees the state itself */

    bool loopback;      /* the ranks meet on loopback, so all are on this host */
    bool hasty;         /* a failed join is tried again, so nobody stays to tell latecomers */
    bool blind;         /* `get` succeeds only once all ranks have put, so a late one hides them */
    const char *advice; /* optional, static: for an init that times out */

    /* Set by a `get` that could not even ask, because rank 0 does not answer: what it met. */
    char obstacle[192];
};

/* Chooses by `config`, COLL_WIREUP and the launcher's variables. The caller closes `*wireup`. */
coll_status_t wireup_open(const coll_config_t *config, wireup_t **wireup);
void wireup_close(wireup_t *wireup);

/* For the wireups: allocates `bytes` of zeroed state, which begins with a copy of `start`. */
coll_status_t wireup_create(const wireup_t *start, size_t bytes, wireup_t **wireup);

/* For the wireups: sleeps before another try, for a small part of the time waited `since`. */
void wireup_pause(double since, double until);

/* Whether MASTER_ADDR is a loopback address, or a name that means one on every host. */
bool env_is_loopback(void);

coll_status_t callback_open(const coll_config_t *config, wireup_t **wireup);
coll_status_t env_open(wireup_t **wireup);

/* Where there is no server to use, it sets `*absence` to the reason, and records no failure. */
coll_status_t pmix_open(wireup_t **wireup, const char **absence);

#endif
