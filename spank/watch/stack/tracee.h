/* Stopping a thread with ptrace so that it does not notice. */
#ifndef DDP_TRACEE_H
#define DDP_TRACEE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Waits until `deadline` for a seized thread to stop, and gives a status as waitpid() would.
 * It consumes nothing: waitpid() reports the same stop for as long as that lasts. */
bool tracee_await_stop(pid_t thread, int64_t deadline, int *status);

/* The signal that the thread was about to take, and must get when it goes on; or 0. */
int tracee_signal(int status);

void tracee_release(pid_t thread, int signal);

#endif
