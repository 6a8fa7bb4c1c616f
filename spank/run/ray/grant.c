#include "spank/run/ray/grant.h"

#define MIB ((uint64_t)1 << 20)

/* Ray's own rules, which it applies to the whole node's memory. */
#define STORE_PERCENT 30
#define STORE_LEAST (75 * MIB)
#define STORE_MOST 200000000000U
#define SHARED_MEMORY_PERCENT 95

static uint32_t number(const struct environment *environment, const char *name)
{
    uint32_t value = 0;
    text_number(environment_get(environment, name), 0, UINT32_MAX, &value);
    return value;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Without the plugin there is only what the job asked for, where --mem=0 means all of the node's.
 */
static uint64_t granted_memory(const struct grant *grant, const struct environment *environment)
{
    uint64_t granted = number(environment, "DDP_NODE_MEMORY");
    if (granted)
        return granted * MIB;
    uint64_t for_gpus = (uint64_t)number(environment, "SLURM_MEM_PER_GPU") * grant->gpus;
    uint64_t for_cpus = (uint64_t)number(environment, "SLURM_MEM_PER_CPU") * grant->cpus;
    return MIB * (for_gpus   ? for_gpus
                  : for_cpus ? for_cpus
                             : number(environment, "SLURM_MEM_PER_NODE"));
}

bool grant_read(struct grant *grant, const struct environment *environment, uint64_t shared_memory,
                struct problem *problem)
{
    *grant = (struct grant){.cpus = number(environment, "SLURM_CPUS_ON_NODE"),
                            .gpus = number(environment, "DDP_GPUS_PER_NODE")};
    uint64_t memory = granted_memory(grant, environment);
    if (!memory)
        return true;
    if (memory / 100 * STORE_PERCENT < STORE_LEAST)
        return fail(problem, "%u MB of memory is too little for Ray. Give the job more with --mem",
                    (uint32_t)(memory / MIB));
    uint64_t store = least(least(memory / 100 * STORE_PERCENT, STORE_MOST),
                           shared_memory / 100 * SHARED_MEMORY_PERCENT);
    grant->object_store = store > STORE_LEAST ? store : STORE_LEAST;
    grant->heap = memory - grant->object_store;
    return true;
}
