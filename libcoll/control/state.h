/*
 * The parts of a control. One lock guards all controls of the process, since they are seldom busy,
 * and forks and failures concern them all. The parts' functions need it held, and never block.
 */
#ifndef COLL_CONTROL_STATE_H
#define COLL_CONTROL_STATE_H

#include "libcoll/base/vigil.h"
#include "libcoll/control/directory.h"
#include "libcoll/control/gather.h"
#include "libcoll/control/roll_call.h"
#include "libcoll/control/shrink.h"
#include "libcoll/control/verdict.h"
#include "libcoll/control/waiter.h"
#include "libcoll/socket/listener.h"
#include "libcoll/wireup/wireup.h"

#include <pthread.h>

/* The way to the parent, while the tree forms. */
typedef struct {
    double started_at, dialled_at;
    dial_t dial;
    bool parent_lost;   /* it cannot be called, so there is nobody to wait for */
    char obstacle[192]; /* why rank 0 cannot be asked for the parent's contact */
    const char *advice; /* the wireup's, or NULL */
} joining_t;

struct control {
    control_t *next;
    control_t *predecessor; /* the one that this has shrunk from */
    int references;
    settings_t settings;
    int fanout;
    tree_t tree;
    contact_t contact;
    member_t *members;
    contact_t *contacts; /* by rank, once gathered */
    group_t world;
    LIST_HEAD(, group) groups; /* with the world */

    pthread_t thread;
    bool running, stopping, forked, leaving;
    bool has_had_groups;
    int forming; /* groups that other members may have made already */
    bool quiet;  /* its verdicts say nothing about why this process may leave other worlds */
    double served_at, paused_at; /* when the thread last ran, and last did so after a pause */
    _Atomic bool left;
    pthread_cond_t changed;

    listener_t listener;
    joining_t joining;
    neighbours_t neighbours;
    gather_t gather;
    directory_t directory;
    roll_call_t roll;
    probe_t probe;
    loss_t loss;
    verdicts_t verdicts;
    candidacy_t *candidacies;
    vigil_t vigil;
};

extern pthread_mutex_t control_lock;
extern control_t *all_controls;

/* control.c. The first two take the lock themselves. */
coll_status_t control_create(const settings_t *settings, control_t **created);
coll_status_t control_start(control_t *control, int rank, int size);
group_t *control_find(const control_t *control, uint64_t id);

/* These two give up the lock while they wait. */
coll_status_t control_gather(control_t *control, const void *mine, size_t bytes, void *all);
void control_sleep(control_t *control);

/* join.c. Without the lock: listens, and joins a control that has only been created. */
coll_status_t join_through(control_t *control, wireup_t *wireup);

/* loop.c */
double loop_paused_at(const control_t *control);
void *loop_run(void *argument);
void loop_watch(const control_t *control, watch_t *watch);
void loop_call(const control_t *control, dial_t *dial, const contact_t *contact);
void goodbye_advance(control_t *control);

#endif
