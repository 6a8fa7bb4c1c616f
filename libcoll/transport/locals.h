/*
 * Finds the ranks that can share memory: the lowest rank of each host hands them a nameless file
 * over Unix sockets, after both ends have checked the other's user. A rank for which that fails is
 * a node of its own. The caller gathers the cards after each of the three steps, so none blocks.
 */
#ifndef COLL_TRANSPORT_LOCALS_H
#define COLL_TRANSPORT_LOCALS_H

#include "libcoll/base/settings.h"
#include "libcoll/transport/node.h"

typedef struct {
    uint64_t group; /* equal where sharing may work; 0 where it cannot */
    uint32_t slot_bytes;
    char socket[8]; /* an abstract name */
    uint32_t socket_bytes;
} locals_card_t;

/* Identifies the kernel and the network namespace. */
uint64_t locals_host(void);

/* Returns the socket to pass to locals_accept, or -1. */
int locals_listen(const settings_t *settings, locals_card_t *card);

/* The lowest rank of a group maps `node` and sends its file to the others. */
void locals_invite(const locals_card_t *cards, int rank, int size, node_t *node);

/* The others map theirs. Closes `listener`, and returns the lowest rank of this rank's node. */
int locals_accept(const locals_card_t *cards, int rank, int size, int listener, node_t *node);

#endif
