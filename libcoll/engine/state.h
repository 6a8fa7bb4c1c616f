/* What all communicators of a world share, to move their data. `lock` guards it, and them. */
#ifndef COLL_ENGINE_STATE_H
#define COLL_ENGINE_STATE_H

#include "libcoll/engine/comm.h"
#include "libcoll/engine/fabric.h"

/* This many communicators keep their shared slots. Those of the others take no memory. */
enum { WARM_COMMS = 16 };

struct engine {
    pthread_mutex_t lock;
    _Atomic int contenders;     /* threads that want the lock from whoever drives */
    _Atomic unsigned handovers; /* how often one of them has got it */
    const _Atomic int *status;  /* the world's */
    control_t *control;
    unsigned forks; /* control_forks in the process that made it */

    uint64_t serial;
    TAILQ_HEAD(, coll_comm) comms, active; /* all; those with collectives pending */
    mailbox_t by_id;                       /* all of them */
    int forming;                           /* splits that this rank has begun to make */
    LIST_HEAD(, wait) waits;
    int waiters, pollers;
    struct request_list spare_requests;
    int warm_count;

    const _Atomic unsigned *verdicts;
    unsigned heeded; /* of those */
    int withdrawing; /* communicators that have failed, with transfers still under way */
    unsigned passes;
    double surveyed_at; /* when requests that nobody waits for were last reported */

    int crowded;     /* above 0 while other threads want this core */
    int lost_slices; /* rises when a yield costs a whole time slice, and falls when it does not */
    int shunned_yields; /* so many more waits sleep instead */
    bool has_thread, stopping;
    pthread_t thread;
    pthread_cond_t work;

    fabric_t fabric;
    p2p_t p2p;
};

#endif
