/*
 * Finds the ranks that can share memory: the lowest rank of each host hands them a nameless file
 * over Unix sockets, after both ends have checked the other's user. A rank for which that fails is
 * a node of its own. The caller gathers the cards after each of the three steps, so none blocks.
 */
#ifndef COLL_TRANSPORT_MEET_H
#define COLL_TRANSPORT_MEET_H

#include "libcoll/base/settings.h"
#include "libcoll/transport/node.h"

typedef struct {
    uint64_t group; /* equal where sharing may work; 0 where it cannot */
    uint32_t slot_bytes;
    char socket[8]; /* an abstract name */
    uint32_t socket_bytes;
} meet_card_t;

/* Identifies the kernel and the network namespace. */
uint64_t meet_host(void);

/* Returns the socket to pass to meet_accept, or -1. */
int meet_listen(const settings_t *settings, meet_card_t *card);

/* The lowest rank of a group maps `node` and sends its file to the others. */
void meet_invite(const meet_card_t *cards, int rank, int size, node_t *node);

/* The others map theirs. Closes `listener`, and returns the lowest rank of this rank's node. */
int meet_accept(const meet_card_t *cards, int rank, int size, int listener, node_t *node);

#endif
