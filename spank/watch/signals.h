/* The watcher's signals, and how its program's end becomes its own. One watcher to a process. */
#ifndef DDP_SIGNALS_H
#define DDP_SIGNALS_H

#include <setjmp.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

/* Starts the witness, and returns its process. A crash of the watcher jumps to `rescue`. */
pid_t signals_start(pid_t program, pid_t slurmstepd, sigjmp_buf *rescue);

/* Readable when signals_next() has one. */
int signals_fd(void);

/* Gives the next signal but SIGCHLD, without waiting. */
bool signals_next(struct signalfd_siginfo *signal);

/* Whether it asks the step to do something, as opposed to a terminal's or the task's own. */
bool signals_is_request(const struct signalfd_siginfo *signal);

/* Lets the program have it once, unless the program has ended. */
void signals_pass_on(const struct signalfd_siginfo *signal, bool has_ended);

/* For a status of the program that says "stopped": follows it, so that a shell notices. */
void signals_take_stop(int status);

_Noreturn void signals_exit_as(int status);

/* All that is left after a crash: passes signals on, and exits as the program does. */
_Noreturn void signals_only_wait(void);

#endif
