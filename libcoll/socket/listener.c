#include "libcoll/socket/listener.h"

#include "libcoll/base/error.h"
#include "libcoll/base/util.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

/* A full listener evicts its oldest caller after the first; any caller goes after the second. Real
 * ranks that are evicted call again. */
static const double SHORTEST_STAY = 0.1, LONGEST_STAY = 5;

coll_status_t listener_open(listener_t *listener, hmac_key_t key, const struct in6_addr *only,
                            uint16_t *port)
{
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    socket_address_t address = contact_socket_address(only ? only : &in6addr_any, *port);
    int fd = socket(address.any.sa_family, type, 0);
    if (fd < 0 && errno == EAFNOSUPPORT && !only) {
        address.any.sa_family = AF_INET; /* whose wildcard has zeros in the same places */
        fd = socket(AF_INET, type, 0);
    }
    if (fd < 0)
        return error_set(COLL_ERR_RESOURCE, "cannot open a socket: %m");
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* Only for a named port, which the launcher holds. A chosen one must not be such a port. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){*port != 0}, sizeof(int));
    socklen_t size = sizeof address;
    if (bind(fd, &address.any, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, &address.any, &size)) {
        error_record("cannot listen on port %u: %m", *port);
        close(fd);
        return *port ? COLL_ERR_WIREUP : COLL_ERR_RESOURCE;
    }
    *port = ntohs(address.v6.sin6_port);
    *listener = (listener_t){.open = true, .fd = fd, .key = key};
    return COLL_OK;
}

void listener_close(listener_t *listener)
{
    for (int i = 0; i < LISTENER_CALLERS; i++)
        channel_close(&listener->callers[i].channel);
    if (listener->open)
        close(listener->fd);
    listener->open = false;
}

/* Returns whether the caller stays. */
static bool serve_caller(listener_t *listener, caller_t *caller, listener_handler_t *handle,
                         void *context)
{
    frame_t frame;
    while (channel_receive(&caller->channel, &frame)) {
        if (caller->proven) {
            handle(context, &caller->channel, &frame);
            return false;
        }
        outcome_t outcome = handshake_serve(&caller->handshake, &listener->key, &frame);
        if (outcome != HANDSHAKE_JUNK)
            channel_send(&caller->channel, GREETING_FRAME, &caller->handshake.mine,
                         sizeof(greeting_t));
        caller->proven = outcome == HANDSHAKE_PROVEN;
        if (!caller->proven)
            return false;
        caller->channel.limit = PROVEN_FRAME_BYTES;
    }
    /* A caller that is dropped after its handshake would take this rank for dead. */
    if (caller->channel.error == ENOMEM)
        caller->channel.error = 0;
    return !caller->channel.error && clock_seconds() < caller->since + LONGEST_STAY;
}

static caller_t *oldest_caller(listener_t *listener)
{
    caller_t *oldest = NULL;
    for (caller_t *caller = listener->callers; caller < listener->callers + LISTENER_CALLERS;
         caller++)
        if (caller->channel.open && (!oldest || caller->since < oldest->since))
            oldest = caller;
    return oldest;
}

/* There is no place, or no descriptor, for another caller. Returns whether that has changed. */
static bool make_room(listener_t *listener, int error)
{
    caller_t *oldest = oldest_caller(listener);
    double now = clock_seconds();
    if (oldest && now >= oldest->since + SHORTEST_STAY) {
        channel_close(&oldest->channel);
        return true;
    }
    listener->error = oldest ? 0 : error;
    listener->paused_until = (oldest ? oldest->since : now) + SHORTEST_STAY;
    return false;
}

/* Returns whether to try again. */
static bool admit(listener_t *listener)
{
    if (poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) == 0)
        return false;
    caller_t *caller = listener->callers;
    while (caller < listener->callers + LISTENER_CALLERS && caller->channel.open)
        caller++;
    if (caller == listener->callers + LISTENER_CALLERS)
        return make_room(listener, 0);
    int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return is_shortage(errno) && make_room(listener, errno);
    *caller = (caller_t){channel_adopt(fd), handshake_start(), .since = clock_seconds()};
    channel_send(&caller->channel, GREETING_FRAME, &caller->handshake.mine, sizeof(greeting_t));
    return true;
}

void listener_serve(listener_t *listener, listener_handler_t *handle, void *context)
{
    if (!listener->open)
        return;
    for (caller_t *caller = listener->callers; caller < listener->callers + LISTENER_CALLERS;
         caller++)
        if (caller->channel.open && !serve_caller(listener, caller, handle, context))
            channel_close(&caller->channel);
    listener->paused_until = 0;
    listener->error = 0;
    for (int i = 0; i < LISTENER_CALLERS && admit(listener); i++)
        continue;
}

void listener_watch(const listener_t *listener, watch_t *watch)
{
    if (!listener->open)
        return;
    watch_add(watch, listener->fd, listener->paused_until > 0 ? 0 : POLLIN);
    if (listener->paused_until > 0)
        watch_until(watch, listener->paused_until);
    for (const caller_t *caller = listener->callers; caller < listener->callers + LISTENER_CALLERS;
         caller++) {
        channel_watch(&caller->channel, watch);
        if (caller->channel.open)
            watch_until(watch, caller->since + LONGEST_STAY);
    }
}
