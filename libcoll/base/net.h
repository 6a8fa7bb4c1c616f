/* This host's network addresses. */
#ifndef COLL_BASE_NET_H
#define COLL_BASE_NET_H

#include "libcoll/base/address.h"

#include <coll.h>

/*
 * Lists the addresses of running interfaces, IPv4 first, without IPv6 link-local ones. With `net`
 * (COLL_NET: subnets or interfaces; may be empty) only those that match, in its order. An item
 * without a match is an error that lists what there is. The caller frees `*addresses` after
 * success.
 */
coll_status_t net_list(const char *net, net_address_t **addresses, int *count);

#endif
