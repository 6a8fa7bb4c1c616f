/*
 * Which interfaces UCX may use for TCP. Left alone, it can pick a container bridge that leads
 * nowhere, so the ranks compare their addresses first.
 */
#ifndef COLL_TRANSPORT_DEVICES_H
#define COLL_TRANSPORT_DEVICES_H

#include "libcoll/base/net.h"

enum { CARD_ADDRESSES = 12 };

typedef struct {
    uint64_t host;
    struct {
        uint32_t address, subnet; /* hashes; 0 where unused */
    } entries[CARD_ADDRESSES];
} devices_card_t;

typedef struct {
    char names[512]; /* for UCX_NET_DEVICES */
    bool ipv6;       /* the chosen addresses are IPv6 */
} devices_t;

void devices_card(const net_address_t *addresses, int count, uint64_t host, devices_card_t *card);

/*
 * Keeps the interfaces on subnets that every host has; failing that, those whose address no other
 * host claims. On a single host, or with no cards, loopback is enough.
 */
void devices_choose(const net_address_t *addresses, int count, uint64_t host,
                    const devices_card_t *cards, int card_count, devices_t *devices);

void devices_add(devices_t *devices, const char *name);

#endif
