#include "libcoll/base/net.h"

#include "libcoll/base/error.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void net_mask(uint8_t bytes[16], int prefix_bits)
{
    for (int bit = prefix_bits; bit < 128; bit++)
        bytes[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
}

static void copy_bytes(uint8_t bytes[16], const struct sockaddr *address, int family)
{
    if (family == AF_INET)
        memcpy(bytes, &((const struct sockaddr_in *)address)->sin_addr, 4);
    else
        memcpy(bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
}

static bool read_entry(const struct ifaddrs *entry, int family, net_address_t *address)
{
    if (!entry->ifa_addr || !entry->ifa_netmask || entry->ifa_addr->sa_family != family ||
        !(entry->ifa_flags & IFF_RUNNING))
        return false;
    *address = (net_address_t){.family = family, .loopback = entry->ifa_flags & IFF_LOOPBACK};
    /* An alias such as eth0:1 belongs to eth0. */
    snprintf(address->interface, sizeof address->interface, "%.*s",
             (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
    copy_bytes(address->bytes, entry->ifa_addr, family);
    uint8_t mask[16] = {0};
    copy_bytes(mask, entry->ifa_netmask, family);
    for (int i = 0; i < 16; i++)
        address->prefix_bits += __builtin_popcount(mask[i]);
    return family == AF_INET || address->bytes[0] != 0xfe || (address->bytes[1] & 0xc0) != 0x80;
}

/* What is no subnet or address counts as an interface name. */
static bool matches(const net_address_t *address, const char *net)
{
    if (!net[0] || strcmp(net, address->interface) == 0)
        return true;
    char host[INET6_ADDRSTRLEN], *end = "";
    size_t length = strcspn(net, "/");
    snprintf(host, sizeof host, "%.*s", (int)length, net);
    long most = address->family == AF_INET ? 32 : 128;
    long bits = net[length] && net[length + 1] ? strtol(net + length + 1, &end, 10) : most;
    uint8_t wanted[16] = {0}, actual[16];
    if (*end || bits < 0 || bits > most || inet_pton(address->family, host, wanted) != 1)
        return false;
    memcpy(actual, address->bytes, sizeof actual);
    net_mask(wanted, (int)bits);
    net_mask(actual, (int)bits);
    return memcmp(wanted, actual, sizeof actual) == 0;
}

static void explain_no_match(const char *net, const net_address_t *addresses, int count)
{
    error_record("COLL_NET=%s matches no subnet or interface of this host, which has:", net);
    for (int i = 0; i < count; i++) {
        char text[INET6_ADDRSTRLEN] = "";
        inet_ntop(addresses[i].family, addresses[i].bytes, text, sizeof text);
        error_record("%s%s %s %s/%d", coll_last_error(), i ? "," : "", addresses[i].interface, text,
                     addresses[i].prefix_bits);
    }
}

coll_status_t net_list(const char *net, net_address_t **addresses, int *count)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return error_set(COLL_ERR_RESOURCE, "cannot list the network interfaces: %m");
    size_t capacity = 1;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        capacity++;
    net_address_t *list = calloc(capacity, sizeof *list);
    int found = 0;
    for (int pass = 0; list && pass < 2; pass++)
        for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
            found += read_entry(entry, pass ? AF_INET6 : AF_INET, &list[found]);
    freeifaddrs(entries);
    if (!list)
        return error_set(COLL_ERR_RESOURCE, "out of memory");

    *count = 0;
    for (int i = 0; i < found; i++)
        if (matches(&list[i], net))
            list[(*count)++] = list[i];
    if (net[0] && *count == 0) {
        explain_no_match(net, list, found);
        free(list);
        return COLL_ERR_CONFIG;
    }
    *addresses = list;
    return COLL_OK;
}
