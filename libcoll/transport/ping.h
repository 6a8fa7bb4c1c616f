/*
 * Tries a device with one full packet to each neighbour. It uses UCT, the layer below: an old UCX
 * aborts when it closes a connection that never formed.
 */
#ifndef COLL_TRANSPORT_PING_H
#define COLL_TRANSPORT_PING_H

#include "libcoll/base/vigil.h"
#include "libcoll/transport/rails.h"

typedef struct ping ping_t;

enum { BEFORE, AFTER, SIDES };

/* It travels as it is. All zero if the device did not open. */
typedef struct {
    uint64_t token;
    char device[64], interface[24];
} ping_card_t;

/* NULL if the device does not open. The others accept that. `token` is this rank's, and not 0. */
ping_t *ping_open(const devices_t *devices, bool rdma, uint64_t token, vigil_t *vigil,
                  ping_card_t *card);

void ping_aim(ping_t *ping, const ping_card_t *before, const ping_card_t *after);

/* Never blocks. True once nothing more is to be expected. */
bool ping_advance(ping_t *ping);

/* A bit for each side that a packet has come from. */
unsigned ping_heard(const ping_t *ping);

/* Only once the neighbours have finished too. */
void ping_close(ping_t *ping);

#endif
