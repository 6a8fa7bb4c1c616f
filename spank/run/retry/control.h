/* ddp-retry's children, and the signals that it gets in srun's place. */
#ifndef DDP_CONTROL_H
#define DDP_CONTROL_H

#include "spank/base/text.h"

#include <poll.h>
#include <sys/types.h>

/* Before anything is opened that a child must not share. */
void control_start(void);

/* The child dies with us. A `quiet` one has no streams. Returns 0 on failure. */
pid_t control_spawn(char *const *words, char *const *variables, bool quiet,
                    struct problem *problem);

/* If the child has ended, reaps it, zeroes `*child` and gives its status as a shell would. */
bool control_reap(pid_t *child, uint32_t *status);
void control_kill(pid_t *child);

/* Waits up to `wait` milliseconds for a child, a signal or the descriptors, of which it fills the
 * first itself. Signals are passed on to `srun`, which may be 0. */
void control_poll(struct pollfd *fds, size_t count, int wait, pid_t srun);

/* Until that time of clock_now(), unless interrupted. */
void control_sleep_until(int64_t end);

/* The signal after which no attempt may start, or 0. */
int control_interruption(void);

#endif
