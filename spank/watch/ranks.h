/* A task's ranks: keeps a tracker on each, and tells the hub what it needs to know. */
#ifndef DDP_RANKS_H
#define DDP_RANKS_H

#include "spank/exchange/channel.h"
#include "spank/step/watch_orders.h"

#include <poll.h>

enum { RANKS_FDS_MOST = 2 * RANKS_PER_TASK_MOST };

struct ranks;

/* Borrows both. NULL without memory. */
struct ranks *ranks_create(const struct watch_orders *orders, struct channel *hub);

/* Once a second. */
void ranks_tick(struct ranks *ranks);

/* Answers a GLANCE or a LOOK, as soon as the inspections are done. */
void ranks_look(struct ranks *ranks, const struct bulletin *request);

/* Fills up to RANKS_FDS_MOST entries, and returns how many. Pass them back after poll(). */
size_t ranks_list_fds(const struct ranks *ranks, struct pollfd *fds);
void ranks_serve(struct ranks *ranks, const struct pollfd *fds, size_t count);

/* For each status from waitpid(). */
void ranks_take_status(struct ranks *ranks, pid_t process, int status);

/* Lets go of all processes, for good. */
void ranks_stop(struct ranks *ranks);

/* Stops, and describes the end of the task's program. */
void ranks_describe_end(struct ranks *ranks, int status, struct sample *sample);

#endif
