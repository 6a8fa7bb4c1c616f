/* Starts ddp-watch, for the plugin and for ddp-run. Needs only libc. */
#ifndef DDP_WATCH_START_H
#define DDP_WATCH_START_H

#include "spank/step/watch_orders.h"

#include <limits.h>
#include <sys/types.h>

#define WATCH_PROGRAM "ddp-watch"
#define WATCH_FROM_PLUGIN "../slurm-ddp"
#define WATCH_ROLE_HUB "hub"
#define WATCH_ROLE_TASK "task"
/* Exits with 0 only if it can run here, and reads the orders that we write. */
#define WATCH_QUOTE(number) #number
#define WATCH_PROBE_OF(version) "probe-" WATCH_QUOTE(version)
#define WATCH_ROLE_PROBE WATCH_PROBE_OF(EXCHANGE_VERSION)

/* Enough to run ddp-watch even after a container plugin has changed the root folder. */
struct watch_program {
    int root; /* closes on exec */
    char path[PATH_MAX], loader[PATH_MAX], libraries[PATH_MAX];
};

/* Looks in `folders`, a list with colons, from the folder of the file that this code is in. Only
 * reads names, and never fails: a program that is missing shows when it is started. */
void watch_locate(struct watch_program *program, const char *folders);

/* Whether an ancestor of this process is a watcher. */
bool watch_is_under_way(void);

/* The child's standard error is the caller's, and it inherits the descriptors in its orders. */
bool watch_start_hub(const struct watch_program *program, const struct watch_orders *orders,
                     const char *events, pid_t *hub, struct problem *problem);

/* Makes this process the watcher, and returns in a child of it, whose signals are as they were. On
 * failure, returns false in the same process as before. */
bool watch_start_watcher(const struct watch_program *program, struct watch_orders orders,
                         const char *events, struct problem *problem);

#endif
