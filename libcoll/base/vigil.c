#include "libcoll/base/vigil.h"

#include <math.h>
#include <stdio.h>

/* It speaks before the peers' deadline, at which they would blame this rank's own code. */
static const double SHARE_OF_TIMEOUT = 0.75, LEAST_SECONDS = 3;

/* A longer gap between two looks means that the whole process was stopped. */
static const double LONGEST_GAP = 0.6;

void vigil_remark(vigil_t *vigil, const char *text)
{
    for (size_t i = 0; i < REMARK_BYTES - 1 && (i == 0 || text[i - 1]); i++)
        vigil->remark[i] = text[i];
}

bool vigil_overdue(vigil_t *vigil, double now, char *text, size_t size)
{
    uint64_t crossings = atomic_load_explicit(&vigil->crossings, memory_order_relaxed);
    bool same_call = crossings % 2 && crossings == vigil->seen;
    vigil->waited = same_call ? vigil->waited + fmin(now - vigil->looked_at, LONGEST_GAP) : 0;
    vigil->seen = crossings;
    vigil->looked_at = now;
    if (vigil->told || vigil->waited < fmax(vigil->timeout * SHARE_OF_TIMEOUT, LEAST_SECONDS))
        return false;
    char remark[REMARK_BYTES];
    for (size_t i = 0; i < REMARK_BYTES; i++)
        remark[i] = vigil->remark[i];
    snprintf(text, size,
             "has been inside one call to UCX for %.0f s%s%s%s. Check the network devices and "
             "ulimit -l, or try UCX_TLS=^ib",
             vigil->waited, remark[0] ? " (" : "", remark, remark[0] ? ")" : "");
    return vigil->told = true;
}
