/* Which of a task's processes are its ranks: the program itself, what a wrapper script runs, or a
 * launcher's workers. */
#ifndef DDP_CENSUS_H
#define DDP_CENSUS_H

#include "spank/base/procfs.h"
#include "spank/step/sample.h"

struct counted_rank {
    pid_t process;
    uint32_t rank;
    bool is_worker; /* a launcher gave it variables of its own */
    bool has_framework;
};

/* Starts as zeros. */
struct census {
    struct counted_rank ranks[RANKS_PER_TASK_MOST];
    size_t count;
    pid_t launcher;            /* the last that was seen with workers */
    struct pids communicators; /* seen with a framework loaded, which is dear to find out */
    struct pids parents;       /* that only wait for their children; the caller adds to these */
};

/* Finds at least one rank. `task` is the rank of a process that has no RANK. */
void census_take(struct census *census, pid_t program, uint32_t task);

#endif
