/* This host's network addresses. */
#ifndef COLL_BASE_NET_H
#define COLL_BASE_NET_H

#include <coll.h>
#include <net/if.h>
#include <stdint.h>

typedef struct {
    char interface[IF_NAMESIZE];
    int family;        /* AF_INET or AF_INET6 */
    uint8_t bytes[16]; /* in network order; IPv4 uses the first four */
    int prefix_bits;
    bool loopback;
} net_address_t;

/*
 * Lists the addresses of running interfaces, IPv4 first, without IPv6 link-local ones. With `net`
 * (COLL_NET: a subnet or an interface; may be empty) only those that match, and none is an error
 * that lists what there is. The caller frees `*addresses` after success.
 */
coll_status_t net_list(const char *net, net_address_t **addresses, int *count);

/* Clears the bits after the prefix. */
void net_mask(uint8_t bytes[16], int prefix_bits);

#endif
