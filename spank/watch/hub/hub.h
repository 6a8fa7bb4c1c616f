/* The process that all watchers of a step report to: beside srun, or under ddp-run beside rank 0.
 */
#ifndef DDP_HUB_H
#define DDP_HUB_H

#include "spank/step/watch_orders.h"

/* `events` is the file of --ddp-events, or NULL. Returns when srun closes the lifeline or, without
 * one, when all tasks have ended. */
void hub_run(const struct watch_orders *orders, const char *events);

#endif
