/* The state of a communicator and its requests. `lock` guards all that changes after set-up. */
#ifndef COLL_ENGINE_COMM_H
#define COLL_ENGINE_COMM_H

#include "libcoll/base/error.h"
#include "libcoll/control/control.h"
#include "libcoll/stage/run.h"
#include "libcoll/transport/heap.h"

#include <pthread.h>

#define POOL_BYTES ((size_t)LANES * 3 * AREA_BYTES)

typedef struct {
    signature_t signature;
    const char *send;
    char *recv;
    int tag; /* of a send or receive */
} call_t;

struct coll_request {
    call_t call;
    coll_comm_t *comm;
    coll_request_t *next;
    coll_status_t status;
    bool done;
    bool detached; /* nobody will wait for it */
    bool awaited;  /* a thread is blocked on it */

    /* Sends and receives only. */
    coll_request_t *follower, *last_follower; /* with the same peer, tag and direction */
    size_t posted, finished;                  /* chunks */
    transfer_t chunks[LANES];
};

struct coll_comm {
    pthread_mutex_t lock;
    _Atomic int contenders; /* threads that want the lock from whoever drives */
    const _Atomic int *verdict;
    coll_status_t failure; /* the verdict, once every request has been ended by it */
    bool finalized;        /* the struct lives on until the last request is waited for */

    coll_request_t *collectives, *last_collective; /* in order; the first one is running */
    coll_request_t *messages;                      /* sends and receives, without followers */
    coll_request_t *spare_requests;
    size_t lent_requests;
    unsigned refusals; /* collectives with a bad argument so far */

    int waiters;
    double idle_since; /* 0 while things move */
    int crowded;       /* above 0 while other threads want this core */
    int lost_slices;   /* rises when a yield costs a whole time slice, and falls when it does not */
    double shun_until; /* no yields before this time */
    bool has_thread, stopping;
    pthread_t thread;
    pthread_cond_t work;

    run_t run;
    node_t node;
    heap_t heap;
    bool heap_in_use;     /* equal on all ranks at the same point in the order of calls */
    const void **sources; /* one pointer for each local rank, for a stage's own use */
    void **targets;
    char *pool;
    ucx_t *ucx; /* NULL until a call needs messages, and after a failure */

    settings_t settings;
    topology_t topology;
    selector_t selector;
    devices_t devices;
    control_t *control;
    call_log_t log;
    char failure_text[ERROR_TEXT_BYTES];
};

#endif
