/* Ends a task's processes: SIGTERM, later SIGKILL, and neither while one is writing a file. */
#ifndef DDP_ENDER_H
#define DDP_ENDER_H

#include "spank/watch/writing.h"

/* Starts as zeros. */
struct ender {
    int64_t begun_at, asked_at, killed_at;
    struct writing writing;
    bool has_said_so;
};

/* Several times a second, with the processes that are left. Returns true once it has given up on
 * them, since even SIGKILL has not worked. */
bool ender_advance(struct ender *ender, const struct pids *processes, const char *node);

/* At once, and whatever they are doing. */
void ender_kill(struct ender *ender, const struct pids *processes);

#endif
