/*
 * Passes a signal on to the program exactly when it has not had it too. With proctrack/cgroup Slurm
 * signals only slurmstepd's children, that is the watcher; in other ways, every process. So a
 * second child, which does nothing else, tells whether a signal reached the watcher's children.
 */
#ifndef DDP_WITNESS_H
#define DDP_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t process;
    int fd;
};

/* All signals must be blocked. Without a witness, no signal counts as seen. */
void witness_start(struct witness *witness);

/* Once for each signal that the watcher gets. Safe in a signal handler. */
bool witness_saw(const struct witness *witness, int signal);

#endif
