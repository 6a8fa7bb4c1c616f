/* Whether an attempt is followed by another. No I/O here. */
#ifndef DDP_POLICY_H
#define DDP_POLICY_H

#include "spank/step/outcome.h"

enum decision {
    DECISION_RESTART,
    DECISION_DONE,
    DECISION_CANCELLED,   /* a signal, a time limit, pre-emption */
    DECISION_NO_EVIDENCE, /* that a rank or a node was at fault */
    DECISION_USAGE,
    DECISION_LOOP,
    DECISION_NO_RESTARTS,
    DECISION_NO_SPARE,
};

struct evidence {
    struct outcome outcome; /* the hub's, or a lost node that Slurm tells of */
    uint32_t status;        /* srun's, as a shell reports it */
    uint32_t lifetime;      /* milliseconds from the tasks' start to the fault's */
    bool is_called_off;     /* we were signalled, or the job is ending */
    bool cannot_execute;    /* the program is a file without that permission */
};

/* Starts as zeros, but for the limit. */
struct history {
    uint32_t limit, restarts;
    struct evidence last;
    uint32_t repeats; /* how many attempts in a row ended like the last */
    bool has_moved;   /* those were not all on one node */
};

enum { LOOP_LENGTH = 3, SOON = 10 * 60 * 1000 };

/* Remembers the attempt. Never returns DECISION_NO_SPARE, which is the crew's to say. */
enum decision policy_decide(struct history *history, const struct evidence *evidence);

#endif
