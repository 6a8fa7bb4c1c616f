/* Messages that came before their receive. They are found by their sender, and as from any rank. */
#ifndef COLL_ENGINE_ARRIVAL_H
#define COLL_ENGINE_ARRIVAL_H

#include "libcoll/engine/p2p.h"

enum { ANY_RANK = -1 };

struct arrival {
    task_t task;
    LIST_ENTRY(arrival) entry;
    mail_t by_sender, by_tag;
    envelope_t envelope;
    coll_request_t *claimant;
    bool listed;      /* it can still be matched */
    stream_t *stream; /* while the data is under way */
    char *data;
};

static inline size_t envelope_bytes(const envelope_t *envelope)
{
    return envelope->count * dtype_bytes(envelope->dtype);
}

/* The credit that a message takes, which is the memory that its arrival would. */
size_t arrival_cost(const envelope_t *envelope);

/* Copies or makes room for the data. NULL if memory runs out. */
arrival_t *arrival_create(p2p_t *p2p, const envelope_t *envelope, const void *data);
void arrival_free(p2p_t *p2p, arrival_t *arrival);

arrival_t *arrival_find(const p2p_t *p2p, mail_key_t key);
void arrival_unlist(p2p_t *p2p, arrival_t *arrival);
void arrival_free_all(p2p_t *p2p);

#endif
