/* The nodes that have greeted srun. A node with the plugin does so before it starts any task, while
 * its report may take as long as a container's import. That tells a slow node from one without. */
#ifndef DDP_ATTENDANCE_H
#define DDP_ATTENDANCE_H

#include "spank/step/message.h"

/* Starts as zeros. */
struct attendance {
    void *names; /* a tree of <search.h> */
    uint64_t tasks;
};

void attendance_note(struct attendance *attendance, const struct report *greeting);
bool attendance_has(const struct attendance *attendance, const char *node);
void attendance_clear(struct attendance *attendance);

#endif
