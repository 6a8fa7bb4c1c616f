/* Which address and interface a node trains on. */
#ifndef DDP_NETWORK_H
#define DDP_NETWORK_H

#include "libcoll/base/address.h"
#include "spank/base/text.h"

#include <sys/socket.h>

enum { NETWORK_NAME_SIZE = SUBNET_TEXT_BYTES, NETWORK_LIST_SIZE = 256 };

struct endpoint {
    char address[INET6_ADDRSTRLEN]; /* numeric and bare */
    char interface[IF_NAMESIZE];    /* may be an alias */
};

/* Checks subnets or interface names, and stores them with commas in `list` (NETWORK_LIST_SIZE). */
bool network_parse(const char *text, char *list, struct problem *problem);

/* Appends this node's usable networks, as in "eth0 10.1.0.0/16, ib0 fd00::/64". */
void network_list(const struct ifaddrs *interfaces, char *list, size_t size);

/* This node's address on the first of `names`. It must have all; the problem lists what it has. */
bool network_choose(const struct ifaddrs *interfaces, const char *names, struct endpoint *endpoint,
                    struct problem *problem);

/* The address from which this node reaches a numeric `peer`. Sends nothing. If the peer is this
 * node's loopback, sets `*is_self` and guesses an address that other nodes could use. */
bool network_toward(const struct ifaddrs *interfaces, const char *peer, struct endpoint *endpoint,
                    bool *is_self, struct problem *problem);

/* This end of a connected socket. False for loopback. */
bool network_outward(int fd, struct endpoint *endpoint);

/* Returns the length of the socket address, or 0 if `address` is not numeric. */
socklen_t network_socket_address(const char *address, uint32_t port, struct sockaddr_storage *out);

bool network_is_ipv6(const char *address);
bool network_is_loopback(const char *address);

#endif
