/* Reads what Slurm says of a job. No I/O here. */
#ifndef DDP_JOB_H
#define DDP_JOB_H

#include "spank/run/retry/crew.h"

/* The line for job `id` in the output of `scontrol --oneliner show job`, which for the first of an
 * array lists the others too. NULL if there is none. */
const char *job_find(const char *output, const char *id);

/* The word after " KEY=" in that line, for the caller to free; empty if there is none. */
char *job_field(const char *record, const char *key);
bool job_field_is(const char *record, const char *key, const char *value);

/* Whether it is neither ending nor chosen for pre-emption. */
bool job_goes_on(const char *record);

/* Needs the output of --details. */
void job_note_gpus(const char *record, struct crew *crew);

/* Whether a command line has --no-kill, or a script's #SBATCH lines have. */
bool job_line_has_no_kill(const char *line);
bool job_script_has_no_kill(const char *script);

#endif
