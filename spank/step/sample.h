/* What a watcher knows of one rank at one moment. Times are milliseconds before that moment. */
#ifndef DDP_SAMPLE_H
#define DDP_SAMPLE_H

#include "spank/step/sighting.h"

#include <stdbool.h>

enum { RANKS_PER_TASK_MOST = 256 };

#define SAMPLE_NEVER UINT32_MAX
#define STATUS_UNKNOWN UINT16_MAX

enum activity {
    ACTIVITY_NONE, /* there is no such rank any more */
    ACTIVITY_COMPUTING,
    ACTIVITY_ASLEEP,
    ACTIVITY_WRITING,
    ACTIVITY_STOPPED,
    ACTIVITY_IN_IO, /* uninterruptible */
    ACTIVITY_EXITED,
    ACTIVITY_SILENT, /* its watcher does not answer */
    ACTIVITY_LAST = ACTIVITY_SILENT
};

struct sample {
    uint32_t rank, process;
    uint32_t activity;
    bool waits;          /* for peers. Of one that has exited: it did until just before. */
    bool wait_is_proven; /* to be one wait, and not many at the same line */
    uint32_t waited;
    uint32_t since_wait; /* since it was last seen in one, or SAMPLE_NEVER */
    uint32_t held;       /* how long its stack has not changed; or since it exited or fell silent */
    uint32_t still;      /* how long it has not run at all */
    uint32_t status;     /* as from wait(), or STATUS_UNKNOWN */
    bool out_of_memory;
    char file[FRAME_TEXT_SIZE]; /* that it writes, or is stuck on */
    struct sighting sighting;
};

/* A row of the table that the judges and the words work from. */
struct rank_row {
    const char *node;
    struct sample sample;
    bool is_suspect; /* set by a judge */
};

#endif
