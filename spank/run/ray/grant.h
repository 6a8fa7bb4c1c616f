/* What Slurm has granted a node's task, in Ray's terms. No I/O here. */
#ifndef DDP_RAY_GRANT_H
#define DDP_RAY_GRANT_H

#include "spank/step/environment.h"

struct grant {
    uint32_t cpus; /* 0: unknown */
    uint32_t gpus;
    uint64_t heap, object_store; /* bytes; 0: the node's memory is not limited */
};

/* `shared_memory` is the free space in /dev/shm, where the object store lies. */
bool grant_read(struct grant *grant, const struct environment *environment, uint64_t shared_memory,
                struct problem *problem);

#endif
