/* Tells whether a thread has passed an instruction. A spinning waiter looks the same whether it is
 * in one wait or in its millionth, so nothing less shows a hang. A hardware breakpoint that fires
 * once: by perf where that is allowed, else by ptrace, which keeps debuggers out while armed. */
#ifndef DDP_TRIPWIRE_H
#define DDP_TRIPWIRE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct tripwire {
    pid_t thread; /* 0: not armed */
    int fd;
    bool by_ptrace, tripped;
    bool attached, leaving;
    uint64_t to_set; /* the address, until the thread has stopped to take it */
};

/* False if neither way is open. */
bool tripwire_arm(struct tripwire *tripwire, pid_t thread, uint64_t address);

bool tripwire_tripped(struct tripwire *tripwire);

/* Harmless if it is not armed. Consumes no child's exit status. A thread that does not stop within
 * 100 ms is let go later: while `thread` is not 0, keep the struct and go on passing statuses. */
void tripwire_disarm(struct tripwire *tripwire);

/* The caller passes on every status that waitpid(-1, ..., __WALL) gives for `thread`. Signals go
 * on to the thread, once each, and a trip lets go of it at once. */
void tripwire_take_status(struct tripwire *tripwire, int status);

#endif
