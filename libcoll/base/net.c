#include "libcoll/base/net.h"

#include "libcoll/base/error.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

static bool read_entry(const struct ifaddrs *entry, int family, net_address_t *address)
{
    *address = address_of_interface(entry);
    return address->family == family && address->running;
}

static void explain_no_match(const char *net, const char *item, const net_address_t *addresses,
                             int count)
{
    char list[ERROR_TEXT_BYTES] = "";
    for (int i = 0; i < count; i++) {
        char text[INET6_ADDRSTRLEN] = "";
        inet_ntop(addresses[i].family, addresses[i].bytes, text, sizeof text);
        error_append(list, sizeof list, "%s %s %s/%d", i ? "," : "", addresses[i].label, text,
                     addresses[i].prefix_bits);
    }
    bool alone = strcmp(net, item) == 0;
    error_record("%s%sCOLL_NET=%s matches no subnet or interface of this host, which has:%s",
                 alone ? "" : item, alone ? "" : " in ", net, list);
}

/* Moves the addresses that match to the front. */
static coll_status_t keep_matches(const char *net, net_address_t *list, int found, int *count)
{
    char item[NET_ITEM_BYTES];
    int items = 0;
    *count = 0;
    for (const char *rest = net; net_next(&rest, item);) {
        if (++items > MAX_RAILS)
            return error_set(COLL_ERR_CONFIG, "COLL_NET=%s names more than %d networks", net,
                             MAX_RAILS);
        bool matched = false;
        for (int i = 0; i < found; i++) {
            net_address_t address = list[i];
            if (!address_is_on(&address, item))
                continue;
            matched = true;
            if (i >= *count) {
                memmove(list + *count + 1, list + *count, (size_t)(i - *count) * sizeof *list);
                list[(*count)++] = address;
            }
        }
        if (!matched) {
            explain_no_match(net, item, list, found);
            return COLL_ERR_CONFIG;
        }
    }
    *count = items ? *count : found;
    return COLL_OK;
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

    coll_status_t status = keep_matches(net, list, found, count);
    if (status)
        free(list);
    else
        *addresses = list;
    return status;
}
