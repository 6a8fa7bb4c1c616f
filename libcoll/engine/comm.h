/* A communicator and its requests. The engine's lock guards all that changes after set-up. */
#ifndef COLL_ENGINE_COMM_H
#define COLL_ENGINE_COMM_H

#include "libcoll/control/group.h"
#include "libcoll/engine/p2p.h"

#include <pthread.h>

typedef struct {
    signature_t signature;
    const char *send;
    char *recv;
    int tag;                /* of a send or receive */
    int *source;            /* of a receive from any rank */
    const uneven_t *uneven; /* borrowed until the call has been started */
} call_t;

struct coll_request {
    call_t call;
    coll_comm_t *comm;
    TAILQ_ENTRY(coll_request) entry;
    uint64_t serial; /* counts the world's requests */
    coll_status_t status;
    bool done;
    bool detached; /* nobody will wait for it */
    bool awaited;  /* a thread is blocked on it */

    /* In a request that outlives its call: a copy of the counts and offsets. */
    uneven_t uneven;
    size_t *tables, table_capacity;

    message_part_t message;
};

TAILQ_HEAD(request_list, coll_request);

static inline coll_request_t *request_of_mail(mail_t *mail)
{
    return mail ? CONTAINER_OF(mail, coll_request_t, message.mail) : NULL;
}

/* A thread's wait for a request, blocking or by coll_test. Only a wait can time out. */
typedef struct wait {
    LIST_ENTRY(wait) entry;
    coll_comm_t *comm;       /* NULL if it is no wait at present */
    coll_request_t *request; /* NULL stands for all of the communicator's */
    uint64_t serial;         /* the moves of later requests are no progress for it */
    double since;            /* 0 while things move */
    bool moved, reported, polls;
    pthread_t poller;
    double reported_at;
    uint64_t bypassed_by; /* the newest call on the communicator, and when it was noticed */
    double bypassed_at;
} wait_t;

struct coll_comm {
    engine_t *engine;
    coll_status_t failure; /* the verdict, once every request has been ended by it */
    double withdrawn_at;   /* when that began, or 0 */
    bool finalized;        /* the struct lives on until the last request is waited for */
    bool running;          /* the first collective has been started */
    bool uses_messages;
    int waiters;
    uint64_t serial;                           /* of its newest call */
    struct request_list collectives, messages; /* in order */
    size_t lent_requests;
    unsigned refusals; /* collectives with a bad argument so far */
    double timeout;
    TAILQ_ENTRY(coll_comm) entry, active_entry;
    mail_t listing;
    wait_t poll;
    struct {
        uint64_t moves;
        double since;
    } background;

    bool has_shrunk;
    bool *_Atomic left_out; /* by rank, once a shrink has succeeded */

    int *ranks; /* in the world */
    topology_t topology;
    node_t node;
    heap_t heap;
    run_t run;
    selector_t selector;
    group_t group;
};

#endif
