/* Fills a task's report. Safe in slurmstepd's forked child: no name service. */
#ifndef DDP_SURVEY_H
#define DDP_SURVEY_H

#include "spank/base/ports.h"
#include "spank/step/environment.h"
#include "spank/step/site.h"

/* Each returns false with the reason in `report->problem`. */

/* Starts the report, from Slurm's variables and the settings. */
bool survey_task(struct report *report, const struct environment *environment,
                 const struct options *options, const struct site *site);

/* Adds what follows from the task's command. */
void survey_command(struct report *report, const struct environment *environment, int count,
                    char *const *words);

/* Finds the node's address: on the named network, or else the one that leads to `server`. */
bool survey_network(struct report *report, const char *server);

/* In rank 0, holds a block of ports; and in a node's first task, any that its tasks need. */
bool survey_ports(struct report *report, struct hold *hold);

/* After an agreement: tries the answer's `named_peer`, unless this node's name is not in doubt. */
void survey_names(const struct report *report, struct answer *answer);

#endif
