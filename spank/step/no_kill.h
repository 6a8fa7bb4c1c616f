/* sbatch's and salloc's --no-kill, which Slurm does not show for a job. */
#ifndef DDP_NO_KILL_H
#define DDP_NO_KILL_H

#include <stdbool.h>

/* In a job that was submitted with --ddp and --no-kill. */
#define NO_KILL_VARIABLE "SLURM_DDP_NO_KILL"

/* Of the flag's value, which may be empty. */
bool no_kill_is_on(const char *value);

/* Whether this word of a command line turns it on. */
bool no_kill_is_flag(const char *word);

#endif
