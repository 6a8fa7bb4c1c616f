/* How ddp-stacks finds a step's hub: a watcher on each node gives its orders to its own user. */
#ifndef DDP_BEACON_H
#define DDP_BEACON_H

#include "spank/step/watch_orders.h"

/* Returns a listener, or -1 while another watcher of the step has it. */
int beacon_open(const char *step);

/* When the listener is readable. */
void beacon_answer(int listener, const struct watch_orders *orders);

/* False if this user has no watcher of that step here. */
bool beacon_ask(const char *step, struct watch_orders *orders);

#endif
