#include "libcoll/engine/arrival.h"

#include <stdlib.h>
#include <string.h>

/* The smallest arrivals are all of one size, and are reused. */
enum { SMALL_BYTES = 256, MOST_SPARES = 1024 };

static size_t bytes_for(const envelope_t *envelope)
{
    size_t bytes = sizeof(arrival_t) + (envelope->kind == ENVELOPE_EAGER ? sizeof(stream_t) : 0) +
                   (envelope->kind == ENVELOPE_OFFER ? 0 : envelope_bytes(envelope));
    return max_size(bytes, SMALL_BYTES);
}

size_t arrival_cost(const envelope_t *envelope)
{
    return envelope->kind == ENVELOPE_OFFER ? 0 : bytes_for(envelope);
}

static arrival_t *allocate(p2p_t *p2p, size_t bytes)
{
    arrival_t *spare = LIST_FIRST(&p2p->spares);
    if (!spare || bytes > SMALL_BYTES)
        return malloc(bytes);
    LIST_REMOVE(spare, entry);
    p2p->spare_count--;
    return spare;
}

arrival_t *arrival_create(p2p_t *p2p, const envelope_t *envelope, const void *data)
{
    arrival_t *arrival = allocate(p2p, bytes_for(envelope));
    if (!arrival)
        return NULL;
    *arrival = (arrival_t){.task.is_arrival = true, .envelope = *envelope, .listed = true};
    arrival->data = (char *)(arrival + 1);
    if (envelope->kind == ENVELOPE_WHOLE) {
        memcpy(arrival->data, data, envelope_bytes(envelope));
    } else if (envelope->kind == ENVELOPE_EAGER) {
        arrival->stream = (stream_t *)(arrival + 1);
        arrival->data = (char *)(arrival->stream + 1);
    }
    p2p->offers += envelope->kind == ENVELOPE_OFFER;
    LIST_INSERT_HEAD(&p2p->arrivals, arrival, entry);
    mailbox_add(&p2p->arrived, &arrival->by_sender,
                (mail_key_t){envelope->group, envelope->sender, envelope->tag});
    mailbox_add(&p2p->arrived, &arrival->by_tag,
                (mail_key_t){envelope->group, ANY_RANK, envelope->tag});
    return arrival;
}

arrival_t *arrival_find(const p2p_t *p2p, mail_key_t key)
{
    mail_t *mail = mailbox_find(&p2p->arrived, key);
    if (!mail)
        return NULL;
    return key.peer == ANY_RANK ? CONTAINER_OF(mail, arrival_t, by_tag)
                                : CONTAINER_OF(mail, arrival_t, by_sender);
}

void arrival_unlist(p2p_t *p2p, arrival_t *arrival)
{
    if (!arrival->listed)
        return;
    mailbox_remove(&p2p->arrived, &arrival->by_sender);
    mailbox_remove(&p2p->arrived, &arrival->by_tag);
    arrival->listed = false;
}

void arrival_free(p2p_t *p2p, arrival_t *arrival)
{
    arrival_unlist(p2p, arrival);
    LIST_REMOVE(arrival, entry);
    p2p->offers -= arrival->envelope.kind == ENVELOPE_OFFER;
    if (bytes_for(&arrival->envelope) > SMALL_BYTES || p2p->spare_count == MOST_SPARES) {
        free(arrival);
        return;
    }
    LIST_INSERT_HEAD(&p2p->spares, arrival, entry);
    p2p->spare_count++;
}

static void free_list(arrival_t *arrival)
{
    for (arrival_t *next; arrival; arrival = next) {
        next = LIST_NEXT(arrival, entry);
        free(arrival);
    }
}

void arrival_free_all(p2p_t *p2p)
{
    free_list(LIST_FIRST(&p2p->arrivals));
    free_list(LIST_FIRST(&p2p->spares));
    LIST_INIT(&p2p->arrivals);
    LIST_INIT(&p2p->spares);
    mailbox_free(&p2p->arrived);
}
