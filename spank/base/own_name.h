/* What a node's own host name resolves to. Gloo and torchrun tell that address to their peers. */
#ifndef DDP_OWN_NAME_H
#define DDP_OWN_NAME_H

#include "spank/base/network.h"

/* Both are empty if the name is loopback, unknown or another machine's. */
struct own_name {
    char address[INET6_ADDRSTRLEN];
    char subnet[NETWORK_NAME_SIZE];
};

/* Asks the name service. */
struct own_name own_name_resolve(void);

/* Whether the host at a numeric address answers at once, by accepting or refusing a connection. */
bool own_name_answers(const char *address, uint32_t port);

#endif
