#include "libcoll/wireup/door.h"

#include "libcoll/base/error.h"
#include "libcoll/base/util.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

/* A full door evicts its oldest guest after the first; any guest goes after the second. Real ranks
 * that are evicted call again. */
static const double SHORTEST_STAY = 0.1, LONGEST_STAY = 5;

coll_status_t door_open(door_t *door, hmac_key_t key, uint16_t *port)
{
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    /* The IPv4 wildcard address has the same layout, with zeros where it matters. */
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(*port)};
    int fd = socket(AF_INET6, type, 0);
    if (fd < 0 && errno == EAFNOSUPPORT) {
        address.sin6_family = AF_INET;
        fd = socket(AF_INET, type, 0);
    }
    if (fd < 0)
        return error_set(COLL_ERR_RESOURCE, "cannot open a socket: %m");
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* Only for a named port, which the launcher holds. A chosen one must not be such a port. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){*port != 0}, sizeof(int));
    socklen_t size = sizeof address;
    if (bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size)) {
        error_record("cannot listen on port %u: %m", *port);
        close(fd);
        return *port ? COLL_ERR_WIREUP : COLL_ERR_RESOURCE;
    }
    *port = ntohs(address.sin6_port);
    *door = (door_t){.open = true, .fd = fd, .key = key};
    return COLL_OK;
}

void door_close(door_t *door)
{
    for (int i = 0; i < DOOR_GUESTS; i++)
        link_close(&door->guests[i].link);
    if (door->open)
        close(door->fd);
    door->open = false;
}

/* Returns whether the guest stays. */
static bool serve_guest(door_t *door, guest_t *guest, door_handler_t *handle, void *context)
{
    frame_t frame;
    while (link_receive(&guest->link, &frame)) {
        if (guest->proven) {
            handle(context, &guest->link, &frame);
            return false;
        }
        outcome_t outcome = handshake_serve(&guest->handshake, &door->key, &frame);
        if (outcome != HANDSHAKE_JUNK)
            link_send(&guest->link, GREETING_FRAME, &guest->handshake.mine, sizeof(greeting_t));
        guest->proven = outcome == HANDSHAKE_PROVEN;
        if (!guest->proven)
            return false;
    }
    /* A guest that is dropped after its handshake would take this rank for dead. */
    if (guest->link.error == ENOMEM)
        guest->link.error = 0;
    return !guest->link.error && clock_seconds() < guest->since + LONGEST_STAY;
}

static guest_t *oldest_guest(door_t *door)
{
    guest_t *oldest = NULL;
    for (guest_t *guest = door->guests; guest < door->guests + DOOR_GUESTS; guest++)
        if (guest->link.open && (!oldest || guest->since < oldest->since))
            oldest = guest;
    return oldest;
}

/* There is no place, or no descriptor, for another guest. Returns whether that has changed. */
static bool make_room(door_t *door, int error)
{
    guest_t *oldest = oldest_guest(door);
    double now = clock_seconds();
    if (oldest && now >= oldest->since + SHORTEST_STAY) {
        link_close(&oldest->link);
        return true;
    }
    door->error = oldest ? 0 : error;
    door->paused_until = (oldest ? oldest->since : now) + SHORTEST_STAY;
    return false;
}

/* Returns whether to try again. */
static bool admit(door_t *door)
{
    if (poll(&(struct pollfd){.fd = door->fd, .events = POLLIN}, 1, 0) == 0)
        return false;
    guest_t *guest = door->guests;
    while (guest < door->guests + DOOR_GUESTS && guest->link.open)
        guest++;
    if (guest == door->guests + DOOR_GUESTS)
        return make_room(door, 0);
    int fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return is_shortage(errno) && make_room(door, errno);
    *guest = (guest_t){link_adopt(fd), handshake_start(), .since = clock_seconds()};
    link_send(&guest->link, GREETING_FRAME, &guest->handshake.mine, sizeof(greeting_t));
    return true;
}

void door_serve(door_t *door, door_handler_t *handle, void *context)
{
    if (!door->open)
        return;
    for (guest_t *guest = door->guests; guest < door->guests + DOOR_GUESTS; guest++)
        if (guest->link.open && !serve_guest(door, guest, handle, context))
            link_close(&guest->link);
    door->paused_until = 0;
    door->error = 0;
    for (int i = 0; i < DOOR_GUESTS && admit(door); i++)
        continue;
}

void door_watch(const door_t *door, watch_t *watch)
{
    if (!door->open)
        return;
    watch_add(watch, door->fd, door->paused_until > 0 ? 0 : POLLIN);
    if (door->paused_until > 0)
        watch_until(watch, door->paused_until);
    for (const guest_t *guest = door->guests; guest < door->guests + DOOR_GUESTS; guest++) {
        link_watch(&guest->link, watch);
        if (guest->link.open)
            watch_until(watch, guest->since + LONGEST_STAY);
    }
}
