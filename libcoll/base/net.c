#include "libcoll/base/net.h"

#include "libcoll/base/error.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdlib.h>

static bool read_entry(const struct ifaddrs *entry, int family, net_address_t *address)
{
    *address = address_of_interface(entry);
    return address->family == family && address->running;
}

static void explain_no_match(const char *net, const net_address_t *addresses, int count)
{
    char list[ERROR_TEXT_BYTES] = "";
    for (int i = 0; i < count; i++) {
        char text[INET6_ADDRSTRLEN] = "";
        inet_ntop(addresses[i].family, addresses[i].bytes, text, sizeof text);
        error_append(list, sizeof list, "%s %s %s/%d", i ? "," : "", addresses[i].label, text,
                     addresses[i].prefix_bits);
    }
    error_record("COLL_NET=%s matches no subnet or interface of this host, which has:%s", net,
                 list);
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
        if (!net[0] || address_is_on(&list[i], net))
            list[(*count)++] = list[i];
    if (net[0] && *count == 0) {
        explain_no_match(net, list, found);
        free(list);
        return COLL_ERR_CONFIG;
    }
    *addresses = list;
    return COLL_OK;
}
