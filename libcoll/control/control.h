/*
 * The control tree: plain sockets between the ranks of one world, served by one sleeping thread.
 * It carries set-up records, UCX addresses, roll calls and verdicts, and no payload. Calls that
 * return a status record their message with error_set. docs/internals.md has the states.
 */
#ifndef COLL_CONTROL_CONTROL_H
#define COLL_CONTROL_CONTROL_H

#include "libcoll/base/vigil.h"
#include "libcoll/control/group.h"

typedef struct control control_t;

/* One more in a forked child, which has closed its parent's controls. */
extern unsigned control_forks;

/*
 * Chooses a wireup, joins all ranks, and checks settings->agreed between them. `config` is
 * complete and valid. `setup` is COLL_OK, or how this rank's init has failed already (with the
 * message in coll_last_error): it then tries briefly to tell the others, and returns that failure.
 */
coll_status_t control_open(const coll_config_t *config, settings_t *settings, coll_status_t setup,
                           control_t **control);

/* Says goodbye. control_left turns true once all ranks have, and no verdict comes after that. */
void control_leave(control_t *control);
bool control_left(control_t *control);

/* Leaves at once, because `group` has failed. That fails the world. */
void control_desert(control_t *control, const group_t *group);

/* Drops a reference. The last passes on a pending verdict; without a goodbye it looks like a death.
 */
void control_close(control_t *control);

control_t *control_retain(control_t *control);

typedef struct {
    uint64_t group;   /* which has failed; or control_id, if the world has before it had any */
    const int *ranks; /* its members */
    int size, rank;
    const settings_t *settings;
} shrink_spec_t;

/* Agrees on the members that go on, sets `survives` for each, and joins them in a new control. */
coll_status_t control_shrink(control_t *control, const shrink_spec_t *spec, bool *survives,
                             control_t **result);

int control_rank(const control_t *control);
int control_size(const control_t *control);

/* Random, never 0, and equal on all ranks. It is the id of the world's first communicator. */
uint64_t control_id(const control_t *control);

/* The world as a group. Its verdict is also given to every group that has none yet. */
group_t *control_world(control_t *control);

/* The control fails the world if a call that this marks outlasts the timeout. */
vigil_t *control_vigil(control_t *control);

/* Grows with each verdict on a group of this process. */
const _Atomic unsigned *control_verdicts(const control_t *control);

/* `group` has its id, rank and kind, and is otherwise zero. It may have failed already. */
void control_add(control_t *control, group_t *group);
void control_remove(group_t *group);

/* +1 before this rank takes part in making a group, and -1 once that is added or given up. */
void control_count_forming(control_t *control, int change);

/* Set-up only. Blocks until all have called, a verdict, or the timeout. At most 256 bytes each. */
coll_status_t control_allgather(control_t *control, const void *mine, size_t bytes, void *all);

/* Offers this rank's UCX address, once, at any time. It is copied. */
coll_status_t control_publish(control_t *control, const void *address, size_t bytes);

/*
 * Never blocks. The first call asks `rank` for its address, which it sends once published; until
 * then this returns NULL. So it does once the world has failed: an address names descriptors of its
 * owner, which may be other files by then. The address lives until control_close.
 */
const void *control_lookup(control_t *control, int rank);

/*
 * This rank fails `group`, or with NULL the world. Its own verdict is set on return. The others get
 * "rank R (HOST): TEXT", with the same status for ABORTED and MISMATCH, and otherwise
 * COLL_ERR_PEER.
 */
void control_fail(control_t *control, group_t *group, coll_status_t status, const char *text);

/* The group's failure cannot be kept from the rest of the world. */
void control_spread(control_t *control, const group_t *group);

/*
 * The transport lost `peer` (-1 if unknown). That is usually an echo of some rank's death, so the
 * control asks around before it blames the link. A verdict follows within seconds.
 */
void control_transport_failed(control_t *control, int peer, const char *detail);

/*
 * The engine reports here every few milliseconds while a call does not move; this never blocks.
 * For a call that a thread waits for, the control holds roll calls, and gives a verdict where calls
 * disagree, or at the timeout unless ranks that the call depends on are advancing.
 */
void control_stalled(control_t *control, group_t *group, const stall_t *stall);

#endif
