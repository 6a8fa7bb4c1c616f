#ifndef DDP_HOSTLIST_H
#define DDP_HOSTLIST_H

#include <stdbool.h>

enum { NODE_NAME_SIZE = 256 };

/* Visits each name in a list as Slurm writes it, such as "gpu[01-04,07],login". Stops, and
 * returns false, at a malformed or endless one. libslurm has this too, but ddp-run must work
 * without it, and its interface differs between releases. */
bool hostlist_each(const char *list, void (*visit)(const char *name, void *context), void *context);

#endif
