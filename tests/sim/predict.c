/* Prints what the cost model predicts for a float32 allreduce, with one rank on each node. */
#include "libcoll/select/select.h"

#include <stdio.h>

enum { MOST_RANKS = 4096 };

static const algorithm_t *predict(const selector_t *selector, size_t bytes, double *microseconds)
{
    plan_t plan;
    select_plan(selector, &(signature_t){bytes / 4, 0, CALL_ALLREDUCE, .dtype = COLL_FLOAT32},
                &plan);
    profile_t profile = cost_profile(plan.stages[0].algorithm, selector->topology->size);
    *microseconds = (double)cost_picoseconds(&profile, bytes, plan.slice * 4) * 1e-6;
    return profile.algorithm;
}

static void print_threshold(const selector_t *selector, const algorithm_t *algorithm)
{
    double microseconds;
    size_t bytes = KIB;
    while (bytes < 4096 * MIB && predict(selector, bytes, &microseconds) != algorithm)
        bytes *= 2;
    printf(bytes < MIB ? " %zu KiB |" : " %zu MiB |", bytes / (bytes < MIB ? KIB : MIB));
}

int main(void)
{
    static const size_t sizes[] = {8, 64 * KIB, MIB, 16 * MIB, 1024 * MIB};
    static int leader_of[MOST_RANKS];
    for (int rank = 0; rank < MOST_RANKS; rank++)
        leader_of[rank] = rank;
    puts("| Ranks | 8 B | 64 KiB | 1 MiB | 16 MiB | 1 GiB | Halving from | Ring from |\n"
         "|---|---|---|---|---|---|---|---|");
    for (int size = 64; size <= MOST_RANKS; size *= 4) {
        topology_t topology;
        selector_t selector;
        if (!topology_create(&topology, 0, size, leader_of))
            return 1;
        selector_init(&selector, &topology, &(settings_t){0}, 0, false);
        printf("| %d |", size);
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            double microseconds;
            predict(&selector, sizes[i], &microseconds);
            printf(" %.0f |", microseconds);
        }
        print_threshold(&selector, &halving_allreduce);
        print_threshold(&selector, &ring_allreduce);
        puts("");
        topology_destroy(&topology);
    }
    return 0;
}
