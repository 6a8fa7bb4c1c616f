/* Questions to Slurm, through its commands. */
#ifndef DDP_CLUSTER_H
#define DDP_CLUSTER_H

#include "spank/base/text.h"

struct cluster {
    char scontrol[4096], sacct[4096];
    uint32_t port_low, port_high; /* SrunPortRange, which firewalls let through; or 0 */
    bool has_accounting;
};

/* Takes the commands from srun's folder, if that is named. */
void cluster_open(struct cluster *cluster, const char *srun);

/* The job's line, for job.h, which the caller frees. NULL if Slurm does not know or answer. */
char *cluster_show_job(const struct cluster *cluster, const char *job);

/* Slurm does not show it, so this looks wherever it may have been given. */
bool cluster_finds_no_kill(const struct cluster *cluster, const char *job, const char *record);

#endif
