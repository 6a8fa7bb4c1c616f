/* How to wait: spin briefly, then yield, then sleep. */
#ifndef COLL_ENGINE_DRIVE_H
#define COLL_ENGINE_DRIVE_H

#include "libcoll/engine/comm.h"

typedef struct {
    double patience; /* seconds without progress before it sleeps */
    int spins;
} driver_t;

/* Advances the queue, or waits a moment. Called with the lock, which it may release meanwhile. */
void drive(coll_comm_t *comm, driver_t *driver);

/* Notes that nothing moved, and tells the control tree of a long stall. Returns how long it is. */
double drive_note_idle(coll_comm_t *comm);

#endif
