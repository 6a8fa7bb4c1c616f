/* Finds a task's launcher and workers among its processes, and tells the hub what has changed. It
 * only reads /proc, and works with --ddp-watch=off too. */
#ifndef DDP_LOOKOUT_H
#define DDP_LOOKOUT_H

#include "spank/exchange/channel.h"
#include "spank/step/watch_orders.h"

/* Starts as zeros. */
/* What a process's maps have shown. */
struct libraries {
    pid_t process;
    uint64_t size; /* of their code, which tells of a change */
    uint32_t signs;
    bool has_torch;
};

struct lookout {
    struct libraries libraries[64]; /* by process id */
    uint32_t ticks;
    pid_t launcher;
    uint64_t launcher_cpu;
    uint32_t asleep; /* seconds */
    bool is_pending; /* a launcher has no workers yet */
    char told[LINE_SIZE];
};

/* Once a second, while the program runs. */
void lookout_tick(struct lookout *lookout, const struct watch_orders *orders, struct channel *hub);

#endif
