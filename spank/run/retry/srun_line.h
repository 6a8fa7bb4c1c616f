/* Reads the user's srun command, and writes that of an attempt. No I/O here. */
#ifndef DDP_SRUN_LINE_H
#define DDP_SRUN_LINE_H

#include "spank/base/text.h"

/* Of a heterogeneous step, the first component's flags. NULL: not given. */
struct srun_line {
    char *const *words;
    const char *job, *nodes, *tasks, *tasks_per_node, *gpus, *wanted, *excluded, *ddp;
    const char *fixed_by; /* what ties tasks to certain nodes, so that none can be replaced */
    const char *program;
    bool has_ddp_run;
    bool shares_nodes; /* with other steps, from whose CPUs and GPUs Slurm must keep it */
};

struct srun_changes {
    const char *node_list;     /* NULL leaves the layout to srun */
    uint32_t nodes, tasks;     /* 0 tasks: as many as srun likes */
    const char *gpus;          /* the step's total; NULL or empty leaves it */
    const char *gpus_per_node; /* in place of any total; or NULL */
    bool
        spares_survivors; /* their watchers end them, and Slurm's signal would look like a cancel */
    bool appends;
    bool overlaps; /* a step on a lost node is one that Slurm cannot finish */
};

/* `words` starts with srun, ends in NULL, and is borrowed. */
void srun_line_read(struct srun_line *line, char *const *words);

/* Returns words that end in NULL, in one block for the caller to free; NULL without memory. */
char **srun_line_write(const struct srun_line *line, const struct srun_changes *changes);

#endif
