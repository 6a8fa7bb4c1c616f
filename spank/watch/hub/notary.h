/* Has one watcher take each fault to its node's Slurm log. */
#ifndef DDP_NOTARY_H
#define DDP_NOTARY_H

#include "spank/step/outcome.h"
#include "spank/watch/hub/table.h"

void notary_outcome(const struct table *table, const struct outcome *outcome);

/* A verdict on the table's rows that ends nothing: by default, that is all that a hang gets. */
void notary_stall(const struct table *table, struct finding finding);

#endif
