/* Lets the control thread notice a call into UCX that does not return. */
#ifndef COLL_BASE_VIGIL_H
#define COLL_BASE_VIGIL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { REMARK_BYTES = 400 };

typedef struct {
    _Atomic uint64_t crossings; /* odd during a call */
    _Atomic double timeout;
    _Atomic char remark[REMARK_BYTES]; /* UCX's last error */

    /* The watching thread's own. */
    uint64_t seen;
    double looked_at, waited;
    bool told;
} vigil_t;

/* Before and after each call, by one thread at a time. */
static inline void vigil_cross(vigil_t *vigil)
{
    uint64_t crossings = atomic_load_explicit(&vigil->crossings, memory_order_relaxed);
    atomic_store_explicit(&vigil->crossings, crossings + 1, memory_order_relaxed);
}

void vigil_remark(vigil_t *vigil, const char *text);

/* To be called at least every second. True, once, when a call has nearly used up the timeout. */
bool vigil_overdue(vigil_t *vigil, double now, char *text, size_t size);

#endif
