#include "spank/base/network.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <unistd.h>

/* Stricter than the kernel, so that a mistyped address is not taken for a name. */
static bool is_interface_name(const char *text)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-:", *c))
            return false;
    return isalpha((unsigned char)*text) && strlen(text) < IF_NAMESIZE &&
           strchr(text, ':') == strrchr(text, ':');
}

static bool parse_one(const char *word, char *name, struct problem *problem)
{
    if (is_interface_name(word)) {
        text_copy(name, NETWORK_NAME_SIZE, word);
        return true;
    }
    net_address_t subnet = address_parse(word);
    /* A bare address could be on one node only. */
    if (!subnet.family || !strchr(word, '/'))
        return fail(problem,
                    "'%s' is no network: give a subnet, as in 10.1.0.0/16 or fd00:1::/64, "
                    "or an interface, as in ib0",
                    word);
    if (subnet.family == AF_INET6 && address_is_link_local(&subnet))
        return fail(problem, "'%s' is link-local: give a routed subnet, as in fd00:1::/64", word);
    address_subnet_text(&subnet, name);
    return true;
}

bool network_parse(const char *text, char *list, struct problem *problem)
{
    char word[NET_ITEM_BYTES], name[NETWORK_NAME_SIZE], parsed[2 * NETWORK_LIST_SIZE] = "";
    for (int count = 0; net_next(&text, word) || count == 0; count++) {
        if (!parse_one(word, name, problem))
            return false;
        text_append(parsed, sizeof parsed, "%s%s", count ? "," : "", name);
        if (count == MAX_RAILS || strlen(parsed) >= NETWORK_LIST_SIZE)
            return fail(problem, "give at most %d networks, in %d characters", MAX_RAILS,
                        NETWORK_LIST_SIZE - 1);
    }
    text_copy(list, NETWORK_LIST_SIZE, parsed);
    return true;
}

/* 0 for what cannot be used; otherwise higher is likelier to reach other nodes. */
static int merit(const net_address_t *address)
{
    if (!address->family)
        return 0;
    if (address_is_loopback(address))
        return 1;
    if (address_is_link_local(address) || !address->running)
        return 2;
    return address->family == AF_INET6 ? 3 : 4;
}

/* The best address on the named network, or on any if that is NULL. */
static bool find(const struct ifaddrs *interfaces, const char *net, struct endpoint *endpoint)
{
    int best = 0;
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        net_address_t address = address_of_interface(entry);
        if (merit(&address) <= best || (net && !address_is_on(&address, net)))
            continue;
        best = merit(&address);
        inet_ntop(address.family, address.bytes, endpoint->address, sizeof endpoint->address);
        text_copy(endpoint->interface, sizeof endpoint->interface, address.label);
    }
    return best > 0;
}

static bool find_address(const struct ifaddrs *interfaces, const net_address_t *address,
                         struct endpoint *endpoint)
{
    char net[NETWORK_NAME_SIZE];
    address_subnet_text(address, net);
    return find(interfaces, net, endpoint);
}

void network_list(const struct ifaddrs *interfaces, char *list, size_t size)
{
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        net_address_t address = address_of_interface(entry);
        char name[NETWORK_NAME_SIZE];
        if (merit(&address) < 2)
            continue;
        address_subnet_text(&address, name);
        text_append(list, size, "%s%s %s", *list ? ", " : "", address.label, name);
    }
}

bool network_choose(const struct ifaddrs *interfaces, const char *names, struct endpoint *endpoint,
                    struct problem *problem)
{
    struct endpoint other;
    for (char name[NET_ITEM_BYTES]; net_next(&names, name); endpoint = &other) {
        if (find(interfaces, name, endpoint))
            continue;
        char list[512] = "";
        network_list(interfaces, list, sizeof list);
        return fail(problem, "no address on %s; this node has %s. Choose another with --ddp-net",
                    name, *list ? list : "only loopback");
    }
    return true;
}

static net_address_t local_end(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &length);
    return address_of_socket((struct sockaddr *)&address);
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
    net_address_t host = local_end(fd);
    if (fd >= 0)
        close(fd);
    if (!routed)
        return false;
    *is_self = address_is_loopback(&host);
    return (*is_self ? find(interfaces, NULL, endpoint)
                     : find_address(interfaces, &host, endpoint)) ||
           fail(problem, "no usable address leads to %s. Name a network with --ddp-net", peer);
}

bool network_outward(int fd, struct endpoint *endpoint)
{
    net_address_t host = local_end(fd);
    struct ifaddrs *interfaces;
    if (address_is_loopback(&host) || getifaddrs(&interfaces) != 0)
        return false;
    bool found = find_address(interfaces, &host, endpoint);
    freeifaddrs(interfaces);
    return found;
}

socklen_t network_socket_address(const char *address, uint32_t port, struct sockaddr_storage *out)
{
    net_address_t host = address_parse(address);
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
    net_address_t host = address_parse(address);
    return address_is_loopback(&host);
}
