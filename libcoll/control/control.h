/*
 * The control tree: plain sockets between the ranks of one communicator, served by one sleeping
 * thread. It carries set-up records, UCX addresses, roll calls and the verdict, and no payload.
 * Calls that return a status record their message with error_set.
 */
#ifndef COLL_CONTROL_CONTROL_H
#define COLL_CONTROL_CONTROL_H

#include "libcoll/base/call_log.h"
#include "libcoll/base/settings.h"

typedef struct control control_t;

/* How to reach a rank's control thread. */
typedef struct {
    unsigned char bytes[256];
} control_contact_t;

/*
 * Chooses a wireup, joins all ranks, and checks settings->agreed between them. `config` is
 * complete and valid. `calls` must outlive the control. `setup` is COLL_OK, or how this rank's
 * init has failed already (with the message in coll_last_error): it then tries briefly to tell
 * the others, and returns that failure.
 */
coll_status_t control_open(const coll_config_t *config, settings_t *settings,
                           const call_log_t *calls, coll_status_t setup, control_t **control);

/*
 * A split needs no wireup: each member listens, the parent communicator gathers the contacts, and
 * the members join. `contacts` is indexed by new rank. A verdict of `parent` ends the join, and a
 * join that fails gives `parent` its verdict.
 */
coll_status_t control_listen(const settings_t *settings, const call_log_t *calls,
                             control_t **control, control_contact_t *contact);
coll_status_t control_join(control_t *control, control_t *parent, int rank, int size,
                           const control_contact_t *contacts);

/* Says goodbye. control_left turns true once all ranks have, and no verdict comes after that. */
void control_leave(control_t *control);
bool control_left(control_t *control);

/* Passes on a pending verdict and frees the control. Without a goodbye it looks like a death. */
void control_close(control_t *control);

int control_rank(const control_t *control);
int control_size(const control_t *control);

/* Random, and equal on all ranks of this communicator. */
uint64_t control_id(const control_t *control);

/* Set-up only. Blocks until all have called, a verdict, or the timeout. At most 256 bytes each. */
coll_status_t control_allgather(control_t *control, const void *mine, size_t bytes, void *all);

/* Offers this rank's UCX address, once, at any time. It is copied. */
coll_status_t control_publish(control_t *control, const void *address, size_t bytes);

/*
 * Never blocks. The first call asks `rank` for its address, which it sends once published; until
 * then this returns NULL. So it does after a verdict: an address names descriptors of its owner,
 * which may be other files by then. The address lives until control_close.
 */
const void *control_lookup(control_t *control, int rank);

/*
 * COLL_OK until the communicator fails; then the first verdict, for good. It is also set in a
 * forked child, with COLL_ERR_ARGUMENT. Every wait polls it.
 */
const _Atomic int *control_verdict(const control_t *control);

/* What failed, where, and the cure. Valid once there is a verdict, until control_close. */
const char *control_verdict_text(const control_t *control);

/*
 * This rank fails the communicator. Its own verdict is set on return. The others get "rank R
 * (HOST): TEXT", with the same status for ABORTED and MISMATCH, and otherwise COLL_ERR_PEER.
 */
void control_fail(control_t *control, coll_status_t status, const char *text);

/*
 * The transport lost `peer` (-1 if unknown). That is usually an echo of some rank's death, so the
 * control asks around before it blames the link. A verdict follows within seconds.
 */
void control_link_failed(control_t *control, int peer, const char *detail);

typedef struct {
    double since;          /* clock_seconds() of this rank's last progress */
    double timeout;        /* this rank's current limit */
    uint64_t number;       /* of the collective; 0 for a send, a receive or the goodbye */
    signature_t signature; /* of the call that holds this rank up */
    int tag;               /* of a send or receive */
    int send_peer;         /* ranks that a message is pending to and from, or -1 */
    int recv_peer;
    bool background; /* no thread of the program is blocked on this communicator */
} stall_t;

/*
 * The engine reports here about every millisecond while nothing moves; this must be cheap and never
 * block. The control holds roll calls, and gives a verdict for calls that disagree, or at the
 * timeout unless ranks that this call depends on are advancing.
 */
void control_stalled(control_t *control, const stall_t *stall);

#endif
