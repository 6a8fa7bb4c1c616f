/* ddp-run's part in watching a step. Rank 0 has the hub. */
#ifndef DDP_WATCHING_H
#define DDP_WATCHING_H

#include "spank/step/watch_orders.h"

/* On rank 0, before it invites the others: opens the hub's port, and fills the terms. */
void watching_prepare(struct watch_terms *terms, const struct options *options);

/* In every task, once the step has agreed. `hub_host` is where it reached rank 0. */
void watching_enlist(const struct ticket *ticket, const char *hub_host, const struct report *task,
                     const struct answer *answer);

/* Just before the program. Returns in the process that is to become it. */
void watching_start(const struct options *options);

/* For rank 0's ports. The watcher keeps them, or else the program does. */
struct hold *watching_hold(void);

#endif
