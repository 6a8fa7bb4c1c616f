/* What really runs in a task, as far as it bears on how the step was started. */
#ifndef DDP_DOINGS_H
#define DDP_DOINGS_H

#include "spank/step/launch.h"

/* Seconds for which a launcher without workers must have slept to be stuck; the longer where other
 * steps of its job may still come. */
enum { STUCK_AFTER = 5, STUCK_AFTER_WITH_PEERS = 30 };

struct doings {
    struct launch launch;
    bool is_stuck, is_connected; /* the latter to its venue, and known only if stuck */
    bool job_has_other_nodes;
    bool meets_on_our_port; /* which no other step knows */
    /* Processes with a RANK of the launcher's, or of a script's, giving: */
    uint32_t workers, first_rank, world_size;
    struct venue master;
    uint32_t signs; /* a bit for each of `notices` that it shows */
};

#endif
