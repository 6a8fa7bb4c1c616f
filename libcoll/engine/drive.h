/* How to wait: spin briefly, then yield, then sleep. */
#ifndef COLL_ENGINE_DRIVE_H
#define COLL_ENGINE_DRIVE_H

#include "libcoll/engine/state.h"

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
    wait_t *wait;      /* NULL for the progress thread */
    double patience;   /* seconds without progress before it sleeps */
    double idle_since; /* 0 while things move */
    int spins, busy_passes;
} driver_t;

/* Advances the queues, or waits a moment. Called with the lock, which it may release meanwhile. */
void drive(engine_t *engine, driver_t *driver);

void drive_contend(engine_t *engine);

/* Takes the lock, from a driver if need be. */
static inline void drive_lock(engine_t *engine)
{
    if (pthread_mutex_trylock(&engine->lock) != 0)
        drive_contend(engine);
}

#endif
