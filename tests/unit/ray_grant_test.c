/* From Slurm's variables to what a Ray node offers. */
#include "spank/run/ray/grant.h"
#include "tests/unit/ddp_fixtures.h"

#include <stdlib.h>

#define MIB ((uint64_t)1 << 20)

static struct problem problem;

/* On a node with 8 CPUs and 2 GPUs. The heap is 1 on failure. */
static struct grant grant_of(const char *name, const char *value, uint64_t shared_memory)
{
    struct grant grant;
    setenv("SLURM_CPUS_ON_NODE", "8", true);
    setenv("DDP_GPUS_PER_NODE", "2", true);
    setenv(name, value, true);
    if (!grant_read(&grant, &environment_own, shared_memory, &problem))
        grant.heap = 1;
    unsetenv(name);
    return grant;
}

static void each_way_to_ask_for_memory_gives_the_same_split(void **state)
{
    const char *ways[][2] = {{"DDP_NODE_MEMORY", "8000"},
                             {"SLURM_MEM_PER_NODE", "8000"},
                             {"SLURM_MEM_PER_CPU", "1000"},
                             {"SLURM_MEM_PER_GPU", "4000"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct grant grant = grant_of(ways[i][0], ways[i][1], 64000 * MIB);
        assert_true(grant.cpus == 8 && grant.gpus == 2);
        assert_int_equal(grant.object_store, 2400 * MIB);
        assert_int_equal(grant.heap, 5600 * MIB);
    }
}

static void the_object_store_keeps_to_rays_limits(void **state)
{
    (void)state;
    assert_int_equal(grant_of("SLURM_MEM_PER_NODE", "8000", 1000 * MIB).object_store, 950 * MIB);
    assert_int_equal(grant_of("SLURM_MEM_PER_NODE", "8000", 64 * MIB).object_store, 75 * MIB);
    assert_int_equal(grant_of("SLURM_MEM_PER_NODE", "2000000", UINT64_MAX).object_store,
                     200000000000U);
    assert_int_equal(grant_of("SLURM_MEM_PER_NODE", "0", UINT64_MAX).heap, 0);
    assert_int_equal(grant_of("SLURM_MEM_PER_NODE", "200", UINT64_MAX).heap, 1);
    assert_contains(problem.text, "200 MB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_to_ask_for_memory_gives_the_same_split),
        cmocka_unit_test(the_object_store_keeps_to_rays_limits),
    };
    /* The tests may run in a job. */
    unsetenv("DDP_NODE_MEMORY");
    unsetenv("SLURM_MEM_PER_CPU");
    unsetenv("SLURM_MEM_PER_GPU");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
