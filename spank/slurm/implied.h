/* The srun settings that --ddp implies. A plugin hears of its option after srun has read its
 * environment, so srun starts over with more of it; its flags then still win. */
#ifndef DDP_IMPLIED_H
#define DDP_IMPLIED_H

#include "spank/step/environment.h"
#include "spank/step/site.h"

#include <slurm/slurm.h>

/* In every Slurm program, which has read slurm.conf before it loads a plugin. */
extern slurm_conf_t slurm_conf;

/* Starts srun over, unless it has the settings that it should. Until srun has `parsed` its flags,
 * these are a guess, and it starts over at most once. */
bool implied_restart(const struct site *site, const struct options *options, bool parsed,
                     struct problem *problem);

/* Lists the implied settings as flags, each after a space. */
void implied_describe(const struct site *site, char *text, size_t size);

/* Removes them from a task's environment, so that an srun inside the task has its own. */
void implied_forget(const struct environment *environment);

#endif
