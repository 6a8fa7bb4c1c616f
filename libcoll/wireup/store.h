/*
 * The env wireup's store, which rank 0 serves during coll_init. A connection carries one request
 * and its reply, and a request can be repeated, so rank 0 holds no socket for a rank that waits.
 */
#ifndef COLL_WIREUP_STORE_H
#define COLL_WIREUP_STORE_H

#include "libcoll/base/error.h"
#include "libcoll/socket/contact.h"

enum { STORE_FRAME = 1 };

/* Puts the sender's contact and gets that of the rank `wanted`. */
typedef struct {
    uint32_t generation; /* how many inits the sender has made before */
    int32_t rank, size, wanted;
    contact_t contact;
} store_request_t;

typedef enum { STORE_FOUND, STORE_NOT_YET, STORE_OTHER_INIT, STORE_FAILED } store_answer_t;

typedef struct {
    int32_t answer, status;
    union {
        contact_t contact;           /* STORE_FOUND */
        char text[ERROR_TEXT_BYTES]; /* STORE_FAILED, with `status` */
    };
} store_reply_t;

typedef struct {
    contact_t contact; /* without addresses until that rank has asked */
    bool served;
} store_entry_t;

typedef struct {
    uint32_t generation;
    int size, served;
    store_reply_t failure; /* has a status once the init has failed */
    store_entry_t *entries;
} store_table_t;

/* No I/O. Both return false for a malformed frame. */
bool store_answer(store_table_t *table, const frame_t *request, store_reply_t *reply);
bool store_reply_decode(const frame_t *frame, store_reply_t *reply);

typedef struct store store_t;

/* Serves `port` from a thread, starting with rank 0's own request. The caller stops `*result`. */
coll_status_t store_start(const store_request_t *own, hmac_key_t key, const struct in6_addr *only,
                          uint16_t port, store_t **result);

/* Answers with this failure from now on; store_stop waits `until` for ranks yet to hear of it. */
void store_fail(store_t *store, coll_status_t status, const char *text, double until);
void store_stop(store_t *store);

#endif
