/* Whether a step's launchers can meet. It is asked before the start, and again of what really runs.
 * A line is refused only if no other step or job could make it work. No I/O here. */
#ifndef DDP_RULING_H
#define DDP_RULING_H

#include "spank/step/doings.h"

enum ruling {
    RULING_NONE,
    RULING_REFUSED,
    /* Worth a line each: */
    RULING_TOO_FEW,
    RULING_APART,
    RULING_UNREACHED,
    RULING_SPARE,
    RULING_TWINS,
};

struct launch_row {
    const struct doings *doings;
    const char *node;
    uint32_t tasks; /* that do the same there */
    uint32_t order; /* in the step */
};

/* Takes a row for every task that may still run, and reorders them. */
enum ruling ruling_give(struct launch_row *rows, size_t count, struct problem *problem);

/* Whether these launchers go on by themselves, where a step of `tasks` has lost all others. */
bool ruling_survives(const struct launch_row *rows, size_t count, uint32_t tasks);

#endif
