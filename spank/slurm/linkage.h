/* What the program on srun's command line is linked with. */
#ifndef DDP_LINKAGE_H
#define DDP_LINKAGE_H

#include <stdbool.h>

/* Whether that program, or the one behind ddp-run, needs libmpi, libcoll, or libpmix as one
 * with either built in does. `command` is its index
 * among srun's arguments, or 0 to take the first word that names a program. */
bool linkage_needs_pmi(int command);

#endif
