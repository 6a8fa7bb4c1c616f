/* The size of a step that leaves spares. No I/O here. */
#ifndef DDP_LAYOUT_H
#define DDP_LAYOUT_H

#include "spank/run/retry/crew.h"
#include "spank/run/retry/srun_line.h"

/* What srun would take from the job's environment. NULL: not set. */
struct job_defaults {
    const char *tasks, *gpus, *cpus_per_task;
    const char *tasks_by_node, *cpus_by_node; /* as "4(x2),3" */
};

struct layout {
    uint32_t tasks;          /* 0: srun works them out */
    char gpus[128];          /* for --gpus; empty where they are not asked for as a total */
    char gpus_per_node[128]; /* the same total; empty unless every node can give an equal share */
};

static inline bool layout_has_uneven_gpus(const struct layout *layout)
{
    return *layout->gpus && !*layout->gpus_per_node;
}

/*
 * Gives each of the job's nodes its post, and says what the step then asks for. With no spares it
 * cannot fail, and only notes the workers where those are all nodes.
 */
bool layout_plan(struct layout *layout, struct crew *crew, uint32_t spares,
                 const struct srun_line *line, const struct job_defaults *job,
                 struct problem *problem);

#endif
