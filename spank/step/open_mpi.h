/* Open MPI gives up TCP when it has both a list of interfaces to use and one to avoid, and nothing
 * in the environment can take back a list from its files. */
#ifndef DDP_OPEN_MPI_H
#define DDP_OPEN_MPI_H

#include "spank/step/environment.h"

/* Whether the user, or any installation that the task might use, has a list to avoid. */
bool open_mpi_has_exclusions(const struct environment *environment);

#endif
