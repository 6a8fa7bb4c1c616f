/* Ports that stay free for the step's programs, and the exchange's own. */
#ifndef DDP_PORTS_H
#define DDP_PORTS_H

#include "spank/base/text.h"

/* Offsets in a block. Frameworks count upwards from the master port into +1 to +4. */
enum {
    PORT_MASTER = 0,
    PORT_LEAST_USED = 4,
    PORT_NEURON = 5,
    PORT_JAX = 6,
    PORT_COLL = 7,
    PORT_BLOCK = 8
};
enum { PORT_LOWEST = 1024, PORT_HIGHEST = 65535, PORT_LAST_BLOCK = PORT_HIGHEST + 1 - PORT_BLOCK };
/* On one node, where each task needs a port of its own. */
enum { TASK_PORTS_MOST = 128 };

/* The sockets that keep a block from others, for as long as any process has them open. They stay
 * open across exec. Parked on a Unix socket instead, they would count against the descriptors that
 * all of the user's programs on the node may have in flight. */
struct hold {
    uint32_t count;
    int sockets[2 * (PORT_BLOCK + TASK_PORTS_MOST)];
};

/* Adds `count` ports in a row, from `low` to `high`, to a hold that started as zeros. Returns the
 * first, or 0. `cure` is for the user, if none are free. */
uint32_t ports_reserve(struct hold *hold, uint32_t count, uint32_t low, uint32_t high,
                       const char *cure, struct problem *problem);

/* Closes this process's share of the hold, and keeps errno. */
void ports_release(struct hold *hold);

/* Returns the caller a non-blocking listener on all addresses, or -1. 0 to 0 means any port. */
int ports_listen(uint32_t low, uint32_t high, uint32_t *port, struct problem *problem);

#endif
