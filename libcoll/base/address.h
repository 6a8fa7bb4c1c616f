/* Addresses, subnets, and what the name of a network means. Needs only libc: the plugin is built
 * with it too. */
#ifndef COLL_BASE_ADDRESS_H
#define COLL_BASE_ADDRESS_H

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum { SUBNET_TEXT_BYTES = INET6_ADDRSTRLEN + 4 };

/* A list of networks has at most this many. */
enum { MAX_RAILS = 8, NET_ITEM_BYTES = 64, NET_LIST_BYTES = MAX_RAILS * NET_ITEM_BYTES };

/* An address with its prefix, which makes it a subnet too. */
typedef struct {
    int family;        /* AF_INET, AF_INET6, or 0 for none */
    uint8_t bytes[16]; /* in network order; IPv4 uses the first four */
    int prefix_bits;
    /* Only from address_of_interface: */
    char interface[IF_NAMESIZE]; /* the device: eth0 */
    char label[IF_NAMESIZE];     /* the same, or an alias: eth0:1 */
    bool loopback, running;
} net_address_t;

/* Each of these three gives family 0 for what is no address. */

/* ADDRESS or ADDRESS/BITS, numeric. */
net_address_t address_parse(const char *text);
/* Takes NULL. IPv4 that is mapped into IPv6 is IPv4. */
net_address_t address_of_socket(const struct sockaddr *socket);
/* Not of an interface that is down, nor IPv6 link-local. */
net_address_t address_of_interface(const struct ifaddrs *entry);

bool address_within(const net_address_t *address, const net_address_t *subnet);
bool address_is_loopback(const net_address_t *address);
bool address_is_link_local(const net_address_t *address);

/* `net` is a subnet, an address, an alias, or a device with all its aliases. */
bool address_is_on(const net_address_t *address, const char *net);

/* Takes the next network off a list with commas or blanks. False at its end. */
bool net_next(const char **list, char item[NET_ITEM_BYTES]);

/* Writes the subnet that the address lies in, as 10.1.0.0/16. */
void address_subnet_text(const net_address_t *address, char text[SUBNET_TEXT_BYTES]);

/* Clears the bits after the prefix. */
void net_mask(uint8_t bytes[16], int prefix_bits);

#endif
