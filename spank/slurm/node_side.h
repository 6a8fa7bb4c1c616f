/* The plugin in slurmstepd. Only node_side_start_task() runs as the user; the rest runs as root. */
#ifndef DDP_NODE_SIDE_H
#define DDP_NODE_SIDE_H

#include <stdint.h>

#include <slurm/spank.h>

/* Never fails: it keeps what went wrong for the tasks to report. */
void node_side_prepare(spank_t spank, int count, char **arguments);

/* Before the tasks are forked: tells srun that this node has the plugin. */
void node_side_greet(spank_t spank);

/* In each task, just before its program. Exits the task on failure. */
void node_side_start_task(spank_t spank);

void node_side_end_task(spank_t spank);
void node_side_finish(void);

#endif
