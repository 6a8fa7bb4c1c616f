#include "libcoll/tools/check/master.h"

#include "libcoll/base/util.h"
#include "libcoll/tools/check/report.h"
#include "spank/base/network.h"

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 16, RETRY_MICROSECONDS = 50000 };

/* Rank 0 sends this if the check has failed. Otherwise it just closes the connection. */
static const char stop = '!';

static const char network_cure[] =
    "choose a network that all nodes share with --ddp-net=SUBNET or --ddp-net=INTERFACE, or a port "
    "that the firewall lets through with --ddp-port; if the nodes are only slow to start, raise "
    "ddp-check's --timeout";

static void limit_waits(int fd, double seconds)
{
    long microseconds = seconds > 0.1 ? (long)(seconds * 1e6) : 100000;
    struct timeval limit = {microseconds / 1000000, microseconds % 1000000};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit); /* also bounds connect */
}

/* On the wildcard address, as PyTorch does. */
static int listen_on_master_port(const identity_t *self)
{
    struct sockaddr_storage address;
    socklen_t length = network_socket_address("::", self->port, &address);
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        length = network_socket_address("0.0.0.0", self->port, &address);
        fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    }
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* A silent connection then never reaches accept. */
    setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){60}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, INT_MAX) == 0)
        return fd;
    report_failure("master port", "end the program that holds it, or let --ddp choose the port",
                   "rank 0 on %s cannot listen on port %u: %m", self->host, self->port);
    close(fd);
    return -1;
}

/* Tries each address of the master once. Returns a connection, or -1 with the cause in `why`. */
static int try_connect(const identity_t *self, double deadline, const char **why)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    char port[8];
    snprintf(port, sizeof port, "%u", self->port);
    int fd = -1, error = getaddrinfo(self->common[0], port, &hints, &found);
    if (error) {
        *why = gai_strerror(error);
        return -1;
    }
    for (const struct addrinfo *address = found; address && fd < 0; address = address->ai_next) {
        fd = socket(address->ai_family, SOCK_STREAM, 0);
        limit_waits(fd, deadline - clock_seconds());
        if (connect(fd, address->ai_addr, address->ai_addrlen) != 0) {
            *why = errno == EINPROGRESS ? "no answer" : strerror(errno);
            close(fd);
            fd = -1;
        }
    }
    freeaddrinfo(found);
    return fd;
}

static bool unreachable(const identity_t *self, const char *why)
{
    struct ifaddrs *interfaces;
    char networks[1024] = "";
    if (getifaddrs(&interfaces) == 0) {
        network_list(interfaces, networks, sizeof networks);
        freeifaddrs(interfaces);
    }
    return report_failure("master port", network_cure,
                          "rank %u on %s cannot reach %s port %u (%s). The networks of %s: %s",
                          self->rank, self->host, self->common[0], self->port, why, self->host,
                          networks[0] ? networks : "only loopback");
}

/* Returns the connection on which this rank has introduced itself, or -1. */
static int call_master(const identity_t *self, double deadline)
{
    const char *why = "";
    int fd;
    while ((fd = try_connect(self, deadline, &why)) < 0 && clock_seconds() < deadline)
        usleep(RETRY_MICROSECONDS);
    if (fd >= 0 && send(fd, self, sizeof *self, MSG_NOSIGNAL) == sizeof *self)
        return fd;
    unreachable(self, fd < 0 ? why : strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool attend(const identity_t *self, double timeout)
{
    int fd = call_master(self, clock_seconds() + timeout);
    if (fd < 0)
        return false;
    char answer;
    limit_waits(fd, 2 * timeout);
    ssize_t got = recv(fd, &answer, 1, 0);
    if (got < 0)
        unreachable(self, "it connects, but ddp-check does not answer there");
    close(fd);
    return got == 0;
}

typedef struct {
    identity_t *all;
    int *connections; /* -1 for a rank that was let go early, to save a descriptor */
    uint32_t count;
} guests_t;

static void admit(guests_t *guests, int listener, uint32_t expected, double deadline)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    while (guests->count < expected && clock_seconds() < deadline) {
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, 100);
        int fd = accept(listener, NULL, NULL);
        if (fd < 0)
            continue;
        identity_t *guest = &guests->all[guests->count];
        limit_waits(fd, 1);
        bool valid =
            recv(fd, guest, sizeof *guest, MSG_WAITALL) == sizeof *guest && identity_accept(guest);
        bool kept = valid && (rlim_t)fd + SPARE_DESCRIPTORS < files.rlim_max;
        if (valid)
            guests->connections[guests->count++] = kept ? fd : -1;
        if (!kept)
            close(fd);
    }
}

static bool report_absent(const identity_t *self, const guests_t *guests, double timeout)
{
    bool *present = calloc(self->size + 1, sizeof *present);
    char list[256] = "";
    for (uint32_t i = 0; present && i < guests->count; i++)
        present[min_size(guests->all[i].rank, self->size)] = true;
    for (uint32_t first = 0, end; present && first < self->size; first = end + 1) {
        for (end = first; end < self->size && !present[end];)
            end++;
        if (end > first)
            text_append(list, sizeof list, "%s%u", list[0] ? ", " : "", first);
        if (end > first + 1)
            text_append(list, sizeof list, "-%u", end - 1);
    }
    free(present);
    return report_failure(
        "master port", network_cure,
        "%u of %u ranks did not reach %s port %u on %s within %g s. Missing ranks: %s",
        self->size - guests->count, self->size, self->common[0], self->port, self->host, timeout,
        list);
}

static bool judge(const identity_t *self, guests_t *guests, double timeout)
{
    if (!identities_agree(guests->all, guests->count))
        return false;
    if (guests->count < self->size)
        return report_absent(self, guests, timeout);
    if (!identities_fit(guests->all, guests->count))
        return false;
    report_pass("variables", "all agree: WORLD_SIZE=%u, NNODES=%u", self->size, self->nodes);
    report_pass("master port", "every rank reaches %s port %u on %s", self->common[0], self->port,
                self->host);
    return true;
}

static bool host(const identity_t *self, double timeout)
{
    int listener = listen_on_master_port(self);
    if (listener < 0)
        return false;
    /* Rank 0 of a framework connects to itself too. */
    int own = call_master(self, clock_seconds() + timeout);
    guests_t guests = {calloc(self->size, sizeof *self), calloc(self->size, sizeof(int)), 0};
    if (!guests.all || !guests.connections)
        errx(1, "out of memory");
    bool ok = own >= 0;
    if (ok) {
        admit(&guests, listener, self->size, clock_seconds() + timeout);
        ok = judge(self, &guests, timeout);
    }
    for (uint32_t i = 0; i < guests.count; i++) {
        if (!ok)
            send(guests.connections[i], &stop, 1, MSG_NOSIGNAL);
        close(guests.connections[i]);
    }
    free(guests.all);
    free(guests.connections);
    close(own);
    close(listener);
    return ok;
}

bool master_check(const identity_t *self, double timeout)
{
    return self->rank == 0 ? host(self, timeout) : attend(self, timeout);
}
