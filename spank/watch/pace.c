#include "spank/watch/pace.h"

enum { STEP_LONGEST = 3 * SECOND };

int64_t pace_now(void)
{
    static int64_t paced = (int64_t)1 << 40, last;
    int64_t now = clock_now();
    paced += now - last < STEP_LONGEST ? now - last : STEP_LONGEST;
    last = now;
    return paced;
}
