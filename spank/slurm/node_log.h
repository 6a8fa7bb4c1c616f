/* The administrator's record, in slurmd's log. Runs as root. */
#ifndef DDP_NODE_LOG_H
#define DDP_NODE_LOG_H

#include <stdint.h>

#include <slurm/spank.h>

/* Logs the step. Returns the pipe for fault_post(), which closes on exec, or 0. */
int node_log_open(spank_t spank);

/* Logs the faults that have been posted. Never waits. */
void node_log_collect(void);

void node_log_close(void);

#endif
