#include "spank/base/own_name.h"

#include "spank/base/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

enum { ANSWER_PATIENCE = SECOND / 2 };

static bool can_bind(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && bind(fd, address->ai_addr, address->ai_addrlen) == 0;
    if (fd >= 0)
        close(fd);
    return bound;
}

/* Gloo takes the first of the name's addresses that it can bind, or else loopback. */
static net_address_t resolve(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    if (gethostname(name, sizeof name - 1) != 0 || getaddrinfo(name, NULL, &hints, &found) != 0)
        return (net_address_t){0};
    const struct addrinfo *chosen = found;
    while (chosen && !can_bind(chosen))
        chosen = chosen->ai_next;
    net_address_t host = address_of_socket(chosen ? chosen->ai_addr : NULL);
    freeaddrinfo(found);
    return host;
}

struct own_name own_name_resolve(void)
{
    struct own_name name = {"", ""};
    struct ifaddrs *interfaces;
    net_address_t host = resolve();
    if (address_is_loopback(&host) || getifaddrs(&interfaces) != 0)
        return name;
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        net_address_t own = address_of_interface(entry);
        if (address_within(&own, &host)) {
            inet_ntop(own.family, own.bytes, name.address, sizeof name.address);
            address_subnet_text(&own, name.subnet);
        }
    }
    freeifaddrs(interfaces);
    return name;
}

bool own_name_answers(const char *address, uint32_t port)
{
    struct sockaddr_storage peer;
    socklen_t length = network_socket_address(address, port, &peer);
    int fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    int error = connect(fd, (struct sockaddr *)&peer, length) == 0 ? 0 : errno;
    if (error == EINPROGRESS && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, ANSWER_PATIENCE) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    close(fd);
    return !error || error == ECONNREFUSED;
}
