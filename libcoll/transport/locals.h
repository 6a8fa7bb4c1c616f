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
    uint64_t group; /* equal where sharing should work */
    uint32_t slot_bytes;
    char socket[8]; /* an abstract name */
    uint32_t socket_bytes;
    int32_t error; /* an errno, if this rank has no socket or could not invite */
} locals_card_t;

/* Identifies the kernel and the network namespace. */
uint64_t locals_host(void);

/* Returns the socket to pass to locals_accept, or -1. */
int locals_listen(const settings_t *settings, locals_card_t *card);

/* The lowest rank of a group opens `arena` and sends its file to the others. Returns an errno or 0.
 */
int locals_invite(const locals_card_t *cards, int rank, int size, arena_t *arena);

/* The others open theirs. Closes `listener`. Returns the group's lowest rank, or ~that on failure.
 */
int locals_accept(const locals_card_t *cards, int rank, int size, int listener, arena_t *arena);

/* Makes each rank that failed so its own leader, and says so once. */
void locals_settle(const locals_card_t *cards, int rank, int size, int *leader_of);

#endif
