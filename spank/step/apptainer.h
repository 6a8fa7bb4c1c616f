/* Carries a task's variables into an Apptainer container that drops the environment. */
#ifndef DDP_APPTAINER_H
#define DDP_APPTAINER_H

#include "spank/step/ledger.h"

/* After the task's variables are set. May leave a descriptor open across exec. */
void apptainer_carry(struct ledger *ledger, const struct report *task);

#endif
