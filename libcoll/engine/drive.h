/* How to wait: spin briefly, then yield, then sleep. */
#ifndef COLL_ENGINE_DRIVE_H
#define COLL_ENGINE_DRIVE_H

#include "libcoll/engine/comm.h"

/* Polls before the first look at the clock: enough for a hand-over between running ranks. */
enum { QUICK_SPINS = 32 };

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

typedef struct {
    double patience; /* seconds without progress before it sleeps */
    int spins;
} driver_t;

/* Advances the queue, or waits a moment. Called with the lock, which it may release meanwhile. */
void drive(coll_comm_t *comm, driver_t *driver);

/* Notes that nothing moved, and tells the control tree of a long stall. Returns how long it is. */
double drive_note_idle(coll_comm_t *comm);

#endif
