/* Judges how the step was started, from what its watchers find running. */
#ifndef DDP_REFEREE_H
#define DDP_REFEREE_H

#include "spank/watch/hub/journal.h"

/* Starts as zeros. A bit for each ruling, and for each notice, that has been said. */
struct referee {
    uint32_t rulings, notices;
};

/* Says what is new. True, with the reason, if the step must end. */
bool referee_advance(struct referee *referee, struct table *table, struct journal *journal,
                     struct outcome *outcome);

/* Whether the tasks that still run have launchers that live with the loss of the others. */
bool referee_lets_go_on(const struct table *table);

#endif
