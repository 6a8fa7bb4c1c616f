/* The parent of a task's program. To Slurm it is the task. */
#ifndef DDP_WATCHER_H
#define DDP_WATCHER_H

#include "spank/step/watch_orders.h"

/* `hub` is the child that is the step's hub, or 0. Exits as the program does. */
_Noreturn void watcher_run(const struct watch_orders *orders, pid_t hub);

#endif
