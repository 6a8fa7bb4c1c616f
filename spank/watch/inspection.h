/* One look at a process's stacks. The caller, which must be an ancestor where Yama is on, only
 * copies registers and opens the memory. A forked reader does the rest, so that it can crash, stall
 * or grow without harm. */
#ifndef DDP_INSPECTION_H
#define DDP_INSPECTION_H

#include "spank/step/sighting.h"

#include <stdbool.h>
#include <sys/types.h>

enum depth {
    DEPTH_QUICK, /* a few ms, for routine use: `kind`, `call`, the tripwire, and Python's lines */
    DEPTH_FULL,  /* for people: native lines too, and a data loader's worker in its rank's stead */
};

struct inspected {
    struct sighting sighting;
    pid_t thread;      /* that was described: the main one, unless that only joins a waiting one */
    uint64_t identity; /* a hash of its stack: equal for equal stacks, at either depth */
    /* With AT_PEERS: an instruction that `thread` reaches when this wait ends, and not before.
     * 0 if there is none. */
    uint64_t exit_address;
};

struct inspection {
    pid_t reader; /* a child of the caller, which reaps it */
    int fd;       /* readable once inspection_finish() will not block */
    pid_t process;
    struct drafts *drafts;
};

/* Blocks for 100 ms at most (in full, 1 s), and consumes no child's exit status. The process
 * notices nothing, and a stopped one stays stopped. A refusal is no failure: the result says why it
 * has no lines. */
bool inspection_start(struct inspection *inspection, pid_t process, enum depth depth);

/* Closes `fd`, and ends a reader that is not done. Always fills the result: if the reader crashed
 * or is late, with what it had found by then, or else with AT_WORK and a reason. */
void inspection_finish(struct inspection *inspection, struct inspected *result);

#endif
