/* The wireup from RANK, WORLD_SIZE, MASTER_ADDR and a port, over a store that rank 0 serves. */
#include "libcoll/base/settings.h"
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/socket/dial.h"
#include "libcoll/wireup/secret.h"
#include "libcoll/wireup/store.h"
#include "libcoll/wireup/wireup.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fnmatch.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { PORT_OFFSET = 7 };

typedef struct {
    wireup_t wireup;
    hmac_key_t key;
    contact_t master; /* only the addresses and the port */
    store_request_t request;
    store_t *store; /* on rank 0 */
    dial_t dial;
    channel_t channel;
    bool reached; /* the store has answered for this init */
    double since;
} env_t;

/* localhost has an address in each family. Ranks try both, and IPv4 is never turned off. */
static const struct in6_addr *own_address(const contact_t *master)
{
    for (int i = 0; i < master->count; i++)
        if (IN6_IS_ADDR_V4MAPPED(&master->addresses[i]))
            return &master->addresses[i];
    return master->addresses;
}

static coll_status_t env_put(wireup_t *wireup, const contact_t *mine)
{
    env_t *env = (env_t *)wireup;
    env->request.contact = *mine;
    env->since = clock_seconds();
    if (wireup->rank != 0)
        return COLL_OK; /* It travels with each request. */
    coll_status_t status =
        store_start(&env->request, env->key, wireup->loopback ? own_address(&env->master) : NULL,
                    env->master.port, &env->store);
    if (status == COLL_ERR_WIREUP)
        error_record("%s; is there another process with RANK=0? If not, choose a free COLL_PORT "
                     "(by default MASTER_PORT+7)",
                     coll_last_error());
    return status;
}

/* Makes or continues one request. Returns 0, or an errno: EAGAIN if it is still under way. */
static int ask(env_t *env, store_reply_t *reply, double until)
{
    if (!env->dial.active && !env->channel.open)
        dial_start(&env->dial, &env->master, env->key);
    for (;;) {
        if (dial_advance(&env->dial, &env->channel)) {
            if (!env->channel.open)
                return env->dial.error;
            channel_send(&env->channel, STORE_FRAME, &env->request, sizeof env->request);
        }
        frame_t frame;
        bool replied = channel_receive(&env->channel, &frame);
        if (replied || env->channel.error) {
            int error = replied && !store_reply_decode(&frame, reply) ? EPROTO : env->channel.error;
            channel_close(&env->channel);
            return error;
        }
        if (clock_seconds() >= until)
            return EAGAIN;
        watch_t watch = {.until = until};
        dial_watch(&env->dial, &watch);
        channel_watch(&env->channel, &watch);
        watch_sleep(&watch);
    }
}

/* Rank 0 may start later than this rank, so most errors only mean "not yet". */
static coll_status_t explain(env_t *env, int error, const char *reason)
{
    char address[ADDRESS_TEXT_BYTES];
    contact_describe(&env->master, env->dial.address, address);
    if (is_shortage(error))
        return error_set(COLL_ERR_RESOURCE, "cannot call rank 0 at %s: %s", address, reason);
    if (error == EKEYREJECTED)
        return error_set(COLL_ERR_CONFIG,
                         "rank 0 at %s has another COLL_SECRET or secret file; " SECRET_CURE
                         ", and give each job its own MASTER_PORT",
                         address);
    if (error == ECONNREFUSED && env->reached)
        return error_set(COLL_ERR_PEER, "rank 0 (at %s) has died during coll_init; see its output",
                         address);
    snprintf(env->wireup.obstacle, sizeof env->wireup.obstacle,
             "Calling it at %s (MASTER_ADDR and COLL_PORT, or MASTER_PORT+7): %s.", address,
             reason);
    return COLL_ERR_TIMEOUT;
}

static coll_status_t env_get(wireup_t *wireup, int rank, contact_t *contact, double seconds)
{
    env_t *env = (env_t *)wireup;
    double until = clock_seconds() + seconds;
    store_reply_t reply = {0};
    env->request.wanted = rank;
    int error = ask(env, &reply, until);
    coll_status_t status = COLL_ERR_TIMEOUT;
    if (error) {
        status = explain(env, error,
                         error == EAGAIN   ? "no answer"
                         : error == EPROTO ? "another program answers"
                                           : strerror(error));
    } else if (reply.answer == STORE_OTHER_INIT) {
        status = explain(env, 0, "it has called coll_init a different number of times");
    } else if (reply.answer == STORE_FAILED) {
        /* Rank 0's timeout is final for this rank too, and must not read as "not yet". */
        return error_set(reply.status == COLL_ERR_TIMEOUT ? COLL_ERR_WIREUP : reply.status, "%s",
                         reply.text);
    } else {
        env->reached = true;
        wireup->obstacle[0] = '\0';
        *contact = reply.contact;
        status = reply.answer == STORE_FOUND ? COLL_OK : COLL_ERR_TIMEOUT;
    }
    if (status == COLL_ERR_TIMEOUT)
        wireup_pause(env->since, until);
    return status;
}

static void env_fail(wireup_t *wireup, coll_status_t status, const char *text, double until)
{
    env_t *env = (env_t *)wireup;
    if (env->store)
        store_fail(env->store, status, text, until);
}

static void env_close(wireup_t *wireup)
{
    env_t *env = (env_t *)wireup;
    if (env->store)
        store_stop(env->store);
    dial_stop(&env->dial);
    channel_close(&env->channel);
}

static coll_status_t missing(const char *name)
{
    return error_set(COLL_ERR_CONFIG,
                     "%s is not set; without PMIx, ranks find each other through RANK, WORLD_SIZE, "
                     "MASTER_ADDR and MASTER_PORT, which `srun --ddp` and ddp-run set",
                     name);
}

static coll_status_t read_required(const char *name, long low, long high, long *value)
{
    *value = -1;
    coll_status_t status = setting_integer(name, low, high, value);
    return status || *value >= 0 ? status : missing(name);
}

static coll_status_t read_port(uint16_t *result)
{
    long port = 0;
    coll_status_t status = setting_integer("COLL_PORT", 1, UINT16_MAX, &port);
    if (!status && !port) {
        status = read_required("MASTER_PORT", 1, UINT16_MAX - PORT_OFFSET, &port);
        port += PORT_OFFSET;
    }
    *result = (uint16_t)port;
    return status;
}

/* `*name` points into `text`, without the brackets of an IPv6 address. */
static coll_status_t read_master_name(char text[NI_MAXHOST], char **name)
{
    text[0] = '\0';
    *name = text;
    coll_status_t status = setting_text("MASTER_ADDR", text, NI_MAXHOST);
    if (text[0] == '[' && text[strlen(text) - 1] == ']') {
        text[strlen(text) - 1] = '\0';
        ++*name;
    }
    return status;
}

/* By its text: a host's own name may resolve to 127.0.1.1 there, and mean more to the others. */
bool env_is_loopback(void)
{
    char text[NI_MAXHOST], *name;
    struct in_addr v4;
    struct in6_addr v6;
    if (read_master_name(text, &name))
        return false;
    if (inet_aton(name, &v4))
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) ||
               (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
    return fnmatch("@(?(ip6-|*.)localhost?([46])?(.localdomain?([46]))|ip6-loopback)?(.)", name,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static coll_status_t read_master(contact_t *master)
{
    char text[NI_MAXHOST], *name;
    coll_status_t status = read_master_name(text, &name);
    if (status || !text[0])
        return status ? status : missing("MASTER_ADDR");
    struct addrinfo *list;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (error == EAI_MEMORY || (error == EAI_SYSTEM && is_shortage(errno)))
        return error_set(COLL_ERR_RESOURCE, "cannot resolve MASTER_ADDR=%s: %m", name);
    if (error)
        return error_set(
            COLL_ERR_CONFIG,
            "cannot resolve MASTER_ADDR=%s (%s); give rank 0's address, without a port", name,
            gai_strerror(error));
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
        if (entry->ai_family == AF_INET)
            contact_add(master, AF_INET, &((struct sockaddr_in *)entry->ai_addr)->sin_addr);
        else
            contact_add(master, AF_INET6, &((struct sockaddr_in6 *)entry->ai_addr)->sin6_addr);
    }
    freeaddrinfo(list);
    return COLL_OK;
}

coll_status_t env_open(wireup_t **wireup)
{
    static _Atomic uint32_t generations;
    long rank = 0, size = 0;
    contact_t master = {0};
    hmac_key_t key = {0};
    bool loopback = env_is_loopback();
    coll_status_t status = read_required("WORLD_SIZE", 1, MAX_RANKS, &size);
    if (!status)
        status = read_required("RANK", 0, size - 1, &rank);
    if (!status && size > 1)
        status = read_master(&master);
    if (!status && size > 1)
        status = read_port(&master.port);
    if (!status && size > 1)
        status = secret_read(loopback, &key);
    wireup_t start = {"env", (int)rank, (int)size, env_put, env_get, env_fail, .close = env_close};
    if (!status)
        status = wireup_create(&start, sizeof(env_t), wireup);
    if (status)
        return status;
    env_t *env = (env_t *)*wireup;
    env->key = key;
    env->wireup.loopback = loopback && size > 1;
    env->wireup.advice = loopback
                             ? "With MASTER_ADDR on loopback, only ranks on this host can join."
                             : secret_advice();
    env->master = master;
    env->request = (store_request_t){size > 1 ? generations++ : 0, .rank = start.rank, start.size};
    return COLL_OK;
}
