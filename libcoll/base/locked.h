/* The memory that this process may lock, as RDMA must. Needs only libc. */
#ifndef COLL_BASE_LOCKED_H
#define COLL_BASE_LOCKED_H

#include <stdbool.h>
#include <stddef.h>

#define LOCKED_CURE                                                                \
    "make ulimit -l unlimited in jobs, with LimitMEMLOCK=infinity for slurmd and " \
    "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, or srun --propagate=NONE"

/* Raises the soft limit to the hard one, and returns it. SIZE_MAX if none binds this process. */
size_t locked_raise_limit(void);

/* How many RDMA ports can be opened under that limit, beside what is pinned already. */
size_t locked_ports(size_t limit);

/* Whether the limit also has room for the callers' buffers. */
bool locked_is_ample(size_t limit);

#endif
