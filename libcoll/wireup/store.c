#include "libcoll/wireup/store.h"

#include "libcoll/base/thread.h"
#include "libcoll/base/util.h"
#include "libcoll/socket/listener.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

struct store {
    pthread_t thread;
    pthread_mutex_t lock; /* for the table and `until` */
    store_table_t table;
    double until;
    int stop_fd;
    listener_t listener;
    store_entry_t entries[];
};

/* Turns away a rank that cannot belong to this job, which goes on without it. */
static bool refuse(const store_table_t *table, const store_request_t *request, store_reply_t *reply)
{
    const contact_t *known =
        &table->entries[request->size == table->size ? request->rank : 0].contact;
    if (request->size != table->size)
        snprintf(reply->text, sizeof reply->text,
                 "rank %d (%s) has WORLD_SIZE=%d, but rank 0 (%s) has WORLD_SIZE=%d; make them "
                 "equal, or give each job its own MASTER_PORT",
                 request->rank, request->contact.host, request->size, known->host, table->size);
    else if (known->count && memcmp(known->nonce, request->contact.nonce, NONCE_BYTES) != 0)
        snprintf(reply->text, sizeof reply->text,
                 "RANK=%d is taken already, by process %d on %s; give each process its own RANK, "
                 "and each job its own MASTER_PORT",
                 request->rank, known->pid, known->host);
    else
        return false;
    reply->answer = STORE_FAILED;
    reply->status = COLL_ERR_CONFIG;
    return true;
}

bool store_answer(store_table_t *table, const frame_t *frame, store_reply_t *reply)
{
    const store_request_t *request = frame->body;
    contact_t contact;
    if (frame->type != STORE_FRAME || frame->size != sizeof *request || request->wanted < 0 ||
        request->wanted >= request->rank || request->rank >= request->size ||
        !contact_decode(&contact, &request->contact, sizeof contact))
        return false;
    memset(reply, 0, sizeof *reply);
    reply->answer = STORE_OTHER_INIT;
    if (request->generation != table->generation || refuse(table, request, reply))
        return true;

    store_entry_t *entry = &table->entries[request->rank];
    entry->contact = contact;
    reply->contact = table->entries[request->wanted].contact;
    reply->answer = reply->contact.count ? STORE_FOUND : STORE_NOT_YET;
    /* Rank 0 is still there to tell its own children, and waits to do so. */
    if (table->failure.status && request->wanted != 0)
        *reply = table->failure;
    if (reply->answer != STORE_NOT_YET && !entry->served) {
        entry->served = true;
        table->served++;
    }
    return true;
}

bool store_reply_decode(const frame_t *frame, store_reply_t *reply)
{
    if (frame->type != STORE_FRAME || frame->size != sizeof *reply)
        return false;
    memcpy(reply, frame->body, sizeof *reply);
    if (reply->answer == STORE_FOUND)
        return contact_decode(&reply->contact, &reply->contact, sizeof reply->contact);
    if (reply->answer == STORE_FAILED)
        return reply->status > COLL_OK && reply->status <= COLL_ERR_ABORTED &&
               memchr(reply->text, 0, sizeof reply->text);
    return reply->answer == STORE_NOT_YET || reply->answer == STORE_OTHER_INIT;
}

static void reply_to(void *table, channel_t *channel, const frame_t *frame)
{
    store_reply_t reply;
    if (store_answer(table, frame, &reply))
        channel_send(channel, STORE_FRAME, &reply, sizeof reply);
}

static void *serve(void *argument)
{
    store_t *store = argument;
    for (bool stopping = false;;) {
        pthread_mutex_lock(&store->lock);
        listener_serve(&store->listener, reply_to, &store->table);
        double until = store->table.served == store->table.size - 1 ? 0 : store->until;
        pthread_mutex_unlock(&store->lock);
        if (stopping && clock_seconds() >= until)
            return NULL;
        watch_t watch = {.until = stopping ? until : INFINITY};
        watch_add(&watch, store->stop_fd, POLLIN);
        listener_watch(&store->listener, &watch);
        watch_sleep(&watch);
        stopping |= eventfd_read(store->stop_fd, &(eventfd_t){0}) == 0;
    }
}

static void store_free(store_t *store)
{
    /* A child that another thread forked meanwhile would otherwise keep the port listening. */
    if (store->listener.open)
        shutdown(store->listener.fd, SHUT_RDWR);
    listener_close(&store->listener);
    if (store->stop_fd >= 0)
        close(store->stop_fd);
    free(store);
}

coll_status_t store_start(const store_request_t *own, hmac_key_t key, const struct in6_addr *only,
                          uint16_t port, store_t **result)
{
    store_t *store = calloc(1, sizeof *store + (size_t)own->size * sizeof(store_entry_t));
    if (!store)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    pthread_mutex_init(&store->lock, NULL);
    store->table = (store_table_t){own->generation, own->size, .entries = store->entries};
    store->entries[0].contact = own->contact;
    store->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    coll_status_t status = store->stop_fd < 0
                               ? error_set(COLL_ERR_RESOURCE, "cannot open an eventfd: %m")
                               : listener_open(&store->listener, key, only, &port);
    if (!status)
        status = thread_start(&store->thread, "coll-store", serve, store);
    if (status)
        store_free(store);
    else
        *result = store;
    return status;
}

void store_fail(store_t *store, coll_status_t status, const char *text, double until)
{
    pthread_mutex_lock(&store->lock);
    store->table.failure.answer = STORE_FAILED;
    store->table.failure.status = status;
    snprintf(store->table.failure.text, ERROR_TEXT_BYTES, "%s", text);
    store->until = until;
    pthread_mutex_unlock(&store->lock);
}

void store_stop(store_t *store)
{
    eventfd_write(store->stop_fd, 1);
    pthread_join(store->thread, NULL);
    store_free(store);
}
