/* What a rank publishes so that others can reach it. */
#ifndef COLL_SOCKET_CONTACT_H
#define COLL_SOCKET_CONTACT_H

#include "libcoll/base/util.h"
#include "libcoll/socket/handshake.h"

#include <coll.h>
#include <netinet/in.h>

enum { CONTACT_ADDRESSES = 10, ADDRESS_TEXT_BYTES = INET6_ADDRSTRLEN + 8 };

typedef struct {
    uint8_t nonce[NONCE_BYTES]; /* the key of the handshake */
    char host[HOST_BYTES];
    int32_t pid;
    uint16_t port, count;
    struct in6_addr addresses[CONTACT_ADDRESSES]; /* IPv4 is mapped */
} contact_t;

/* Describes this process, with the addresses in `net` (COLL_NET), loopback last, and no port. */
coll_status_t contact_create(contact_t *contact, const char *net);

/* Appends an address, if there is room. */
void contact_add(contact_t *contact, int family, const void *bytes);

/* `theirs` as `mine` should call it: over loopback alone, if both have the same addresses. */
contact_t contact_seen_from(const contact_t *theirs, const contact_t *mine);

/* Leaves only 127.0.0.1. */
void contact_keep_loopback(contact_t *contact);

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address_t;

socket_address_t contact_socket_address(const struct in6_addr *address, uint16_t port);

/* Copies a received contact, and returns false if it is malformed. */
bool contact_decode(contact_t *contact, const void *bytes, size_t size);

/* Such as "10.0.0.1:29507". Returns `text`. */
const char *contact_describe(const contact_t *contact, int index, char text[ADDRESS_TEXT_BYTES]);

#endif
