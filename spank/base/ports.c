#include "spank/base/ports.h"

#include "spank/base/network.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Closes, and keeps errno. Returns -1. */
static int discard(int fd)
{
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* Binds IPv4 and IPv6 at once. Reuse is allowed afterwards in any case, so that a server which
 * asks for it, as all do, can listen on a port that we hold. */
static int bind_everywhere(uint32_t port, bool reuse)
{
    int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    int fd = socket(AF_INET6, type, 0);
    bool ipv6 = fd >= 0;
    if (ipv6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    else if (errno != EAFNOSUPPORT || (fd = socket(AF_INET, type, 0)) < 0)
        return -1;
    struct sockaddr_storage address;
    socklen_t length = network_socket_address(ipv6 ? "::" : "0.0.0.0", port, &address);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, reuse);
    if (bind(fd, (struct sockaddr *)&address, length) != 0)
        return discard(fd);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    return fd;
}

/* A bind with reuse cannot tell another step's hold from TIME_WAIT. An abstract name can. */
static int claim(uint32_t port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "slurm-ddp/port/%u", port);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return fd < 0 || bind(fd, (struct sockaddr *)&name, size) == 0 ? fd : discard(fd);
}

static void release_down_to(struct hold *hold, uint32_t count)
{
    while (hold->count > count)
        discard(hold->sockets[--hold->count]);
}

void ports_release(struct hold *hold)
{
    release_down_to(hold, 0);
}

static bool keep(struct hold *hold, int fd)
{
    if (fd < 0)
        return false;
    int lasting = fcntl(fd, F_DUPFD, DESCRIPTOR_LOWEST);
    discard(fd);
    if (lasting >= 0)
        hold->sockets[hold->count++] = lasting;
    return lasting >= 0;
}

static bool hold_block(struct hold *hold, uint32_t first, uint32_t count, bool reuse)
{
    uint32_t before = hold->count;
    for (uint32_t port = first; port < first + count; port++) {
        if (!keep(hold, claim(port)) || !keep(hold, bind_everywhere(port, reuse))) {
            release_down_to(hold, before);
            return false;
        }
    }
    return true;
}

/* Steps that start together would otherwise all fight for the first candidate. */
static uint32_t random_below(uint32_t limit)
{
    uint32_t value;
    return limit && getrandom(&value, sizeof value, 0) == sizeof value ? value % limit : 0;
}

uint32_t ports_reserve(struct hold *hold, uint32_t count, uint32_t low, uint32_t high,
                       const char *cure, struct problem *problem)
{
    /* Whole blocks, so that steps of any size leave no gaps that are of no use. */
    uint32_t stride = (count + PORT_BLOCK - 1) / PORT_BLOCK * PORT_BLOCK;
    uint32_t blocks = (high - low + 1) / stride, start = random_below(blocks);
    /* Untouched blocks first; on the second round, those with connections in TIME_WAIT too. */
    for (uint32_t i = 0; blocks && i < 2 * blocks; i++) {
        uint32_t first = low + (start + i) % blocks * stride;
        if (hold_block(hold, first, count, i >= blocks))
            return first;
        if (errno != EADDRINUSE && errno != EACCES)
            return fail(problem, "cannot hold the ports from %u: %m", first);
    }
    return fail(problem, "no block of %u ports is free in %u-%u. Wait for their user to end, or %s",
                stride, low, high, cure);
}

int ports_listen(uint32_t low, uint32_t high, uint32_t *port, struct problem *problem)
{
    uint32_t count = high - low + 1, start = random_below(count);
    for (uint32_t i = 0; i < count; i++) {
        int fd = bind_everywhere(low + (start + i) % count, low != 0);
        if (fd < 0)
            continue;
        /* The kernel keeps silent connections to itself for this many seconds. */
        set_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 10);
        struct sockaddr_in6 address = {0}; /* IPv4 has its port at the same offset */
        socklen_t length = sizeof address;
        if (listen(fd, SOMAXCONN) == 0 &&
            getsockname(fd, (struct sockaddr *)&address, &length) == 0) {
            *port = ntohs(address.sin6_port);
            return fd;
        }
        discard(fd);
    }
    fail(problem, "cannot listen for the nodes on any port in %u-%u: %m", low, high);
    return -1;
}
