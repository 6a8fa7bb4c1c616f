#include "libcoll/socket/dial.h"

#include "libcoll/base/util.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* How long an address may stay silent before the next is tried as well. */
static const double STAGGER = 0.01;

void dial_start(dial_t *dial, const contact_t *contact, hmac_key_t key)
{
    *dial = (dial_t){.active = true, .contact = *contact, .key = key};
}

void dial_stop(dial_t *dial)
{
    for (int i = 0; i < CONTACT_ADDRESSES; i++)
        channel_close(&dial->channels[i]);
    dial->active = false;
}

/* The first address is the likeliest to be right, so its failure says the most. */
static void note_failure(dial_t *dial, int index, int error)
{
    channel_close(&dial->channels[index]);
    if (!dial->error || is_shortage(error) || index < dial->address) {
        dial->error = error;
        dial->address = index;
    }
}

/* A call to an unused local port can be given that same port, and then answers itself. */
static bool calls_itself(int fd)
{
    struct sockaddr_in6 near = {0}, far = {0};
    return getsockname(fd, (struct sockaddr *)&near, &(socklen_t){sizeof near}) == 0 &&
           getpeername(fd, (struct sockaddr *)&far, &(socklen_t){sizeof far}) == 0 &&
           memcmp(&near, &far, sizeof near) == 0;
}

static void call(dial_t *dial, int index)
{
    socket_address_t address =
        contact_socket_address(&dial->contact.addresses[index], dial->contact.port);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        note_failure(dial, index, errno);
        return;
    }
    /* So that this end's port, should it be the one called, does not block its listener. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    dial->channels[index] = channel_adopt(fd);
    dial->handshakes[index] = handshake_start();
    if (connect(fd, &address.any, sizeof address) && errno != EINPROGRESS)
        note_failure(dial, index, errno);
    else if (calls_itself(fd))
        note_failure(dial, index, ECONNREFUSED);
}

static bool is_proven(dial_t *dial, int index)
{
    channel_t *channel = &dial->channels[index];
    handshake_t *handshake = &dial->handshakes[index];
    frame_t frame;
    while (channel_receive(channel, &frame)) {
        outcome_t outcome = handshake_call(handshake, &dial->key, &frame);
        if (outcome == HANDSHAKE_PROVEN)
            return true;
        if (outcome == HANDSHAKE_PENDING)
            channel_send(channel, GREETING_FRAME, &handshake->mine, sizeof(greeting_t));
        else
            channel->error = outcome == HANDSHAKE_DENIED ? EKEYREJECTED : EPROTO;
    }
    if (channel->error)
        note_failure(dial, index, channel->error);
    return false;
}

bool dial_advance(dial_t *dial, channel_t *channel)
{
    while (dial->active) {
        bool waiting = false;
        for (int i = 0; i < dial->started; i++) {
            if (is_proven(dial, i)) {
                *channel = channel_move(&dial->channels[i]);
                dial->address = i;
                dial->error = 0;
                dial_stop(dial);
                return true;
            }
            waiting |= dial->channels[i].open;
        }
        bool more = dial->started < dial->contact.count;
        if (waiting && (!more || clock_seconds() < dial->next_start))
            return false;
        if (!more) {
            dial_stop(dial);
            return true;
        }
        call(dial, dial->started++);
        dial->next_start = clock_seconds() + STAGGER;
    }
    return false;
}

void dial_watch(const dial_t *dial, watch_t *watch)
{
    for (int i = 0; i < dial->started; i++)
        channel_watch(&dial->channels[i], watch);
    if (dial->active && dial->started < dial->contact.count)
        watch_until(watch, dial->next_start);
}

bool dial_connected(const dial_t *dial)
{
    struct sockaddr_in6 far;
    for (int i = 0; i < dial->started; i++)
        if (dial->channels[i].open && getpeername(dial->channels[i].fd, (struct sockaddr *)&far,
                                                  &(socklen_t){sizeof far}) == 0)
            return true;
    return false;
}
