/* Which steps --ddp gives PMIx. Not all: it aborts some MPIs that a library merely imports, hangs
 * a task's MPI children, and stalls a step on a node that lacks libpmix. */
#ifndef DDP_PMIX_RULE_H
#define DDP_PMIX_RULE_H

#include "spank/step/options.h"
#include "spank/step/site.h"

enum pmix_rule { PMIX_NO, PMIX_IF_LINKED, PMIX_YES };

struct step_shape {
    uint32_t release; /* Slurm's: 2405 for 24.05 */
    bool joins_components, in_heterogeneous_job;
};

enum pmix_rule pmix_rule(const struct site *site, const struct options *options,
                         struct step_shape shape);

#endif
