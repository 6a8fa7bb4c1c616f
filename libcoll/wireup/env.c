/* The wireup from RANK, WORLD_SIZE, MASTER_ADDR and a port, over a store that rank 0 serves. */
#include "libcoll/base/settings.h"
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/socket/dial.h"
#include "libcoll/wireup/store.h"
#include "libcoll/wireup/wireup.h"

#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { PORT_OFFSET = 7, SECRET_BYTES = 4096 };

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

static coll_status_t env_put(wireup_t *wireup, const contact_t *mine)
{
    env_t *env = (env_t *)wireup;
    env->request.contact = *mine;
    env->since = clock_seconds();
    if (wireup->rank != 0)
        return COLL_OK; /* It travels with each request. */
    coll_status_t status = store_start(&env->request, env->key, env->master.port, &env->store);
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
                         "rank 0 at %s has another COLL_SECRET; give all ranks of a job the same "
                         "one, and each job its own MASTER_PORT",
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

static coll_status_t read_master(contact_t *master)
{
    char text[NI_MAXHOST] = "", *name = text;
    coll_status_t status = setting_text("MASTER_ADDR", text, sizeof text);
    if (status || !text[0])
        return status ? status : missing("MASTER_ADDR");
    if (text[0] == '[' && text[strlen(text) - 1] == ']') {
        text[strlen(text) - 1] = '\0';
        name++;
    }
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
    char secret[SECRET_BYTES] = "";
    coll_status_t status = read_required("WORLD_SIZE", 1, MAX_RANKS, &size);
    if (!status)
        status = read_required("RANK", 0, size - 1, &rank);
    if (!status && size > 1)
        status = read_master(&master);
    if (!status && size > 1)
        status = read_port(&master.port);
    if (!status)
        status = setting_text("COLL_SECRET", secret, sizeof secret);
    wireup_t start = {"env", (int)rank, (int)size, env_put, env_get, env_fail, .close = env_close};
    if (!status)
        status = wireup_create(&start, sizeof(env_t), wireup);
    if (status)
        return status;
    env_t *env = (env_t *)*wireup;
    env->key = hmac_key(secret, strlen(secret));
    env->master = master;
    env->request = (store_request_t){size > 1 ? generations++ : 0, .rank = start.rank, start.size};
    return COLL_OK;
}
