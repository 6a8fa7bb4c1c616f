#include "libcoll/base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const net_address_t loopback4 = {.family = AF_INET, .bytes = {127}, .prefix_bits = 8};
static const net_address_t loopback6 = {.family = AF_INET6, .bytes[15] = 1, .prefix_bits = 128};
static const net_address_t link_local4 = {
    .family = AF_INET, .bytes = {169, 254}, .prefix_bits = 16};
static const net_address_t link_local6 = {
    .family = AF_INET6, .bytes = {0xfe, 0x80}, .prefix_bits = 10};

void net_mask(uint8_t bytes[16], int prefix_bits)
{
    for (int bit = prefix_bits; bit < 128; bit++)
        bytes[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
}

net_address_t address_parse(const char *text)
{
    char host[INET6_ADDRSTRLEN] = "", *end;
    size_t length = strcspn(text, "/");
    if (length >= sizeof host)
        return (net_address_t){0};
    memcpy(host, text, length);
    bool ipv6 = strchr(host, ':') != NULL;
    net_address_t address = {.family = ipv6 ? AF_INET6 : AF_INET, .prefix_bits = ipv6 ? 128 : 32};
    if (text[length]) {
        const char *digits = text + length + 1;
        long bits = strtol(digits, &end, 10);
        if (*digits < '0' || *digits > '9' || *end || bits > address.prefix_bits)
            return (net_address_t){0};
        address.prefix_bits = (int)bits;
    }
    return inet_pton(address.family, host, address.bytes) == 1 ? address : (net_address_t){0};
}

net_address_t address_of_socket(const struct sockaddr *socket)
{
    net_address_t address = {.family = AF_INET, .prefix_bits = 32};
    if (socket && socket->sa_family == AF_INET) {
        memcpy(address.bytes, &((const struct sockaddr_in *)socket)->sin_addr, 4);
    } else if (socket && socket->sa_family == AF_INET6) {
        const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)socket)->sin6_addr;
        if (!IN6_IS_ADDR_V4MAPPED(ipv6))
            address = (net_address_t){.family = AF_INET6, .prefix_bits = 128};
        size_t size = (size_t)address.prefix_bits / 8;
        memcpy(address.bytes, ipv6->s6_addr + sizeof ipv6->s6_addr - size, size);
    } else {
        address = (net_address_t){0};
    }
    return address;
}

net_address_t address_of_interface(const struct ifaddrs *entry)
{
    net_address_t address = address_of_socket(entry->ifa_addr);
    net_address_t mask = address_of_socket(entry->ifa_netmask);
    if (!address.family || !(entry->ifa_flags & IFF_UP) || address_within(&address, &link_local6))
        return (net_address_t){0};
    address.prefix_bits = 0;
    for (size_t i = 0; i < sizeof mask.bytes; i++)
        address.prefix_bits += __builtin_popcount(mask.bytes[i]);
    snprintf(address.label, sizeof address.label, "%s", entry->ifa_name);
    memcpy(address.interface, address.label, strcspn(address.label, ":"));
    address.loopback = entry->ifa_flags & IFF_LOOPBACK;
    address.running = entry->ifa_flags & IFF_RUNNING;
    return address;
}

bool address_within(const net_address_t *address, const net_address_t *subnet)
{
    for (int bit = 0; bit < subnet->prefix_bits; bit++)
        if ((subnet->bytes[bit / 8] ^ address->bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return subnet->family && subnet->family == address->family;
}

bool address_is_loopback(const net_address_t *address)
{
    return address_within(address, &loopback4) || address_within(address, &loopback6);
}

bool address_is_link_local(const net_address_t *address)
{
    return address_within(address, &link_local4) || address_within(address, &link_local6);
}

bool address_is_on(const net_address_t *address, const char *net)
{
    net_address_t subnet = address_parse(net);
    if (subnet.family)
        return address_within(address, &subnet);
    return strcmp(net, address->label) == 0 || strcmp(net, address->interface) == 0;
}

bool net_next(const char **list, char item[NET_ITEM_BYTES])
{
    static const char separators[] = ", \t\r\n";
    *list += strspn(*list, separators);
    size_t length = strcspn(*list, separators);
    snprintf(item, NET_ITEM_BYTES, "%.*s", (int)(length < NET_ITEM_BYTES ? length : NET_ITEM_BYTES),
             *list);
    *list += length;
    return length > 0;
}

void address_subnet_text(const net_address_t *address, char text[SUBNET_TEXT_BYTES])
{
    net_address_t subnet = *address;
    net_mask(subnet.bytes, subnet.prefix_bits);
    *text = '\0';
    inet_ntop(subnet.family, subnet.bytes, text, INET6_ADDRSTRLEN);
    size_t used = strlen(text);
    snprintf(text + used, SUBNET_TEXT_BYTES - used, "/%d", subnet.prefix_bits);
}
