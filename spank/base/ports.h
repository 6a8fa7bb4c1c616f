/* Ports that stay free for the step's programs, and the exchange's own. */
#ifndef DDP_PORTS_H
#define DDP_PORTS_H

#include "spank/base/text.h"

/* Offsets in a block. Frameworks count upwards from the master port into +1 to +4. */
enum { PORT_MASTER = 0, PORT_NEURON = 5, PORT_JAX = 6, PORT_COLL = 7, PORT_BLOCK = 8 };
enum { PORT_LOWEST = 1024, PORT_HIGHEST = 65535, PORT_LAST_BLOCK = PORT_HIGHEST + 1 - PORT_BLOCK };

/* A keeper is a socket pair with the block's sockets in flight. An unprivileged task can thus
 * bind the ports, and they stay held for as long as any process has `store` open. */
struct keeper {
    int slot, store;
};

/* Both descriptors are the caller's, and close on exec. */
bool keeper_create(struct keeper *keeper, struct problem *problem);

/* Frees the ports now, whoever else has the keeper open. */
void keeper_release(const struct keeper *keeper);

/* Holds a block from `low` to `high`, and returns its first port, or 0. */
uint32_t ports_reserve(const struct keeper *keeper, uint32_t low, uint32_t high,
                       struct problem *problem);

/* Returns the caller a non-blocking listener on all addresses, or -1. 0 to 0 means any port. */
int ports_listen(uint32_t low, uint32_t high, uint32_t *port, struct problem *problem);

#endif
