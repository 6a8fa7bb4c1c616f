#include "spank/base/network.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* An address and a prefix length. Family 0 is none. */
struct subnet {
    int family;
    uint8_t bytes[16];
    uint32_t bits;
};

static const struct subnet loopback4 = {AF_INET, {127}, 8};
static const struct subnet loopback6 = {AF_INET6, {[15] = 1}, 128};
static const struct subnet link_local4 = {AF_INET, {169, 254}, 16};
static const struct subnet link_local6 = {AF_INET6, {0xfe, 0x80}, 10};

static bool contains(const struct subnet *subnet, const struct subnet *host)
{
    for (uint32_t bit = 0; bit < subnet->bits; bit++)
        if ((subnet->bytes[bit / 8] ^ host->bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return subnet->family == host->family;
}

static bool is_loopback(const struct subnet *host)
{
    return contains(&loopback4, host) || contains(&loopback6, host);
}

static struct subnet host_from_text(const char *text)
{
    bool ipv6 = network_is_ipv6(text);
    struct subnet host = {.family = ipv6 ? AF_INET6 : AF_INET, .bits = ipv6 ? 128 : 32};
    return inet_pton(host.family, text, host.bytes) == 1 ? host : (struct subnet){0};
}

static struct subnet host_from_socket(const struct sockaddr *address)
{
    struct subnet host = {.family = AF_INET, .bits = 32};
    if (address && address->sa_family == AF_INET) {
        memcpy(host.bytes, &((const struct sockaddr_in *)address)->sin_addr, 4);
    } else if (address && address->sa_family == AF_INET6) {
        const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
        if (!IN6_IS_ADDR_V4MAPPED(ipv6))
            host = (struct subnet){.family = AF_INET6, .bits = 128};
        memcpy(host.bytes, ipv6->s6_addr + 16 - host.bits / 8, host.bits / 8);
    } else {
        host = (struct subnet){0};
    }
    return host;
}

static bool subnet_from_text(const char *text, struct subnet *subnet)
{
    char address[INET6_ADDRSTRLEN];
    const char *slash = strchr(text, '/');
    if (!slash || !text_trim(address, sizeof address, text, (size_t)(slash - text)))
        return false;
    *subnet = host_from_text(address);
    return subnet->family && text_number(slash + 1, 0, subnet->bits, &subnet->bits);
}

static void subnet_to_text(struct subnet subnet, char *name)
{
    for (uint32_t bit = subnet.bits; bit < 128; bit++)
        subnet.bytes[bit / 8] &= ~(0x80 >> bit % 8);
    inet_ntop(subnet.family, subnet.bytes, name, INET6_ADDRSTRLEN);
    text_append(name, NETWORK_NAME_SIZE, "/%u", subnet.bits);
}

/* Stricter than the kernel, so that a mistyped address is not taken for a name. */
static bool is_interface_name(const char *text)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-:", *c))
            return false;
    return isalpha((unsigned char)*text) && strlen(text) < IF_NAMESIZE &&
           strchr(text, ':') == strrchr(text, ':');
}

bool network_parse(const char *text, char *name, struct problem *problem)
{
    char word[NETWORK_NAME_SIZE];
    struct subnet subnet;
    bool fits = text_trim(word, sizeof word, text, strlen(text));
    if (fits && is_interface_name(word)) {
        text_copy(name, NETWORK_NAME_SIZE, word);
        return true;
    }
    if (!fits || !subnet_from_text(word, &subnet))
        return fail(problem,
                    "'%s' is no network: give one subnet, as in 10.1.0.0/16 or fd00:1::/64, "
                    "or one interface, as in ib0",
                    word);
    if (contains(&link_local6, &subnet))
        return fail(problem, "'%s' is link-local: give a routed subnet, as in fd00:1::/64", word);
    subnet_to_text(subnet, name);
    return true;
}

/* 0 for what cannot be used; otherwise higher is likelier to reach other nodes. */
static int merit(const struct ifaddrs *entry)
{
    struct subnet host = host_from_socket(entry->ifa_addr);
    if (!host.family || !(entry->ifa_flags & IFF_UP) || contains(&link_local6, &host))
        return 0;
    if (is_loopback(&host))
        return 1;
    if (contains(&link_local4, &host) || !(entry->ifa_flags & IFF_RUNNING))
        return 2;
    return host.family == AF_INET6 ? 3 : 4;
}

/* The best address within `subnet` and on `interface`, either of which may be NULL. */
static bool find(const struct ifaddrs *interfaces, const struct subnet *subnet,
                 const char *interface, struct endpoint *endpoint)
{
    int best = 0;
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        struct subnet host = host_from_socket(entry->ifa_addr);
        if (merit(entry) <= best || (subnet && !contains(subnet, &host)) ||
            (interface && strcmp(interface, entry->ifa_name) != 0))
            continue;
        best = merit(entry);
        inet_ntop(host.family, host.bytes, endpoint->address, sizeof endpoint->address);
        text_copy(endpoint->interface, sizeof endpoint->interface, entry->ifa_name);
    }
    return best > 0;
}

void network_list(const struct ifaddrs *interfaces, char *list, size_t size)
{
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        if (merit(entry) < 2)
            continue;
        struct subnet subnet = host_from_socket(entry->ifa_addr);
        struct subnet mask = host_from_socket(entry->ifa_netmask);
        char name[NETWORK_NAME_SIZE];
        subnet.bits = 0;
        for (size_t i = 0; i < sizeof mask.bytes; i++)
            subnet.bits += (uint32_t)__builtin_popcount(mask.bytes[i]);
        subnet_to_text(subnet, name);
        text_append(list, size, "%s%s %s", *list ? ", " : "", entry->ifa_name, name);
    }
}

bool network_choose(const struct ifaddrs *interfaces, const char *name, struct endpoint *endpoint,
                    struct problem *problem)
{
    struct subnet subnet;
    if (subnet_from_text(name, &subnet) ? find(interfaces, &subnet, NULL, endpoint)
                                        : find(interfaces, NULL, name, endpoint))
        return true;
    char list[512] = "";
    network_list(interfaces, list, sizeof list);
    return fail(problem, "no address on %s; this node has %s. Choose another with --ddp-net", name,
                *list ? list : "only loopback");
}

static struct subnet local_end(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &length);
    return host_from_socket((struct sockaddr *)&address);
}

bool network_toward(const struct ifaddrs *interfaces, const char *peer, struct endpoint *endpoint,
                    bool *is_self, struct problem *problem)
{
    struct sockaddr_storage address;
    socklen_t length = network_socket_address(peer, IPPORT_RESERVED, &address);
    if (!length)
        return fail(problem, "'%.64s' is not a numeric address", peer);
    /* Connecting a datagram socket only consults the routing table. */
    int fd = socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool routed = fd >= 0 && connect(fd, (struct sockaddr *)&address, length) == 0;
    if (!routed)
        fail(problem, "no route to %s: %m", peer);
    struct subnet host = local_end(fd);
    if (fd >= 0)
        close(fd);
    if (!routed)
        return false;
    *is_self = is_loopback(&host);
    return find(interfaces, *is_self ? NULL : &host, NULL, endpoint) ||
           fail(problem, "no usable address leads to %s. Name a network with --ddp-net", peer);
}

bool network_outward(int fd, struct endpoint *endpoint)
{
    struct subnet host = local_end(fd);
    struct ifaddrs *interfaces;
    if (is_loopback(&host) || getifaddrs(&interfaces) != 0)
        return false;
    bool found = find(interfaces, &host, NULL, endpoint);
    freeifaddrs(interfaces);
    return found;
}

static bool can_bind(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && bind(fd, address->ai_addr, address->ai_addrlen) == 0;
    if (fd >= 0)
        close(fd);
    return bound;
}

/* Gloo takes the first of the name's addresses that it can bind, or else loopback. */
bool network_hostname_is_useless(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    if (gethostname(name, sizeof name - 1) != 0 || getaddrinfo(name, NULL, &hints, &found) != 0)
        return true;
    const struct addrinfo *chosen = found;
    while (chosen && !can_bind(chosen))
        chosen = chosen->ai_next;
    struct subnet host = host_from_socket(chosen ? chosen->ai_addr : NULL);
    freeaddrinfo(found);
    return !host.family || is_loopback(&host) || contains(&link_local6, &host);
}

socklen_t network_socket_address(const char *address, uint32_t port, struct sockaddr_storage *out)
{
    struct subnet host = host_from_text(address);
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = ipv4.sin_port};
    memcpy(&ipv4.sin_addr, host.bytes, sizeof ipv4.sin_addr);
    memcpy(&ipv6.sin6_addr, host.bytes, sizeof ipv6.sin6_addr);
    socklen_t length = host.family == AF_INET ? sizeof ipv4 : sizeof ipv6;
    memcpy(out, host.family == AF_INET ? (void *)&ipv4 : &ipv6, length);
    return host.family ? length : 0;
}

bool network_is_ipv6(const char *address)
{
    return strchr(address, ':') != NULL;
}

bool network_is_loopback(const char *address)
{
    struct subnet host = host_from_text(address);
    return is_loopback(&host);
}
