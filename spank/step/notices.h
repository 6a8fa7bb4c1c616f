/* What is said once in a step, when enough of its tasks show a sign. No I/O here. */
#ifndef DDP_NOTICES_H
#define DDP_NOTICES_H

#include "spank/step/launch.h"

/* A process that no launcher has started. */
struct loaded {
    const char *maps; /* as in /proc/PID/maps */
    const struct surroundings *surroundings;
};

struct notice {
    bool (*is_shown_by)(const struct loaded *process);
    uint32_t tasks; /* that must show it */
    const char *text;
};

/* Ends with one without a text. */
extern const struct notice notices[];

/* A bit for each notice. */
uint32_t notices_signs(const struct loaded *process);

#endif
