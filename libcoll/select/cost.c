#include "libcoll/select/cost.h"

#include "libcoll/base/util.h"

/*
 * Traffic to distant ranks shares switch links, which a ring avoids: it counts a quarter more.
 * A core adds a block in about half the time that it takes to arrive, and copies it in a quarter.
 */
enum { NEAR_QUARTERS = 4, FAR_QUARTERS = 5, ADD_QUARTERS = 2, COPY_QUARTERS = 1 };

profile_t cost_profile(const algorithm_t *algorithm, int size)
{
    profile_t profile = {algorithm, algorithm->blocks(size), algorithm->depth(size), 0, 0};
    step_t step;
    for (int round = 0; algo_step(algorithm, (shape_t){size, 0}, 0, round, &step); round++) {
        profile.load += step.action == COPY ? (uint64_t)step.into.count * COPY_QUARTERS : 0;
        if (step.to == NOBODY && step.from == NOBODY)
            continue;
        int peer = step.to == NOBODY ? step.from : step.to;
        /* Links are full duplex. */
        size_t blocks = max_size(step.to == NOBODY ? 0 : (size_t)step.send.count,
                                 step.from == NOBODY ? 0 : (size_t)step.into.count);
        profile.load += blocks * (peer == 1 || peer == size - 1 ? NEAR_QUARTERS : FAR_QUARTERS);
        profile.load += step.action == COMBINE ? (uint64_t)step.into.count * ADD_QUARTERS : 0;
        profile.rounds++;
    }
    return profile;
}

uint64_t cost_picoseconds(const profile_t *profile, uint64_t bytes, uint64_t slice_bytes)
{
    /* Beyond this the choice is settled, and the products below could overflow. */
    bytes = min_size(bytes, (size_t)1 << 36);
    uint64_t slices = max_size(divide_up(bytes, slice_bytes), 1);
    uint64_t depth = (uint64_t)profile->depth, rounds = (uint64_t)profile->rounds;
    uint64_t wire = bytes / slices * profile->load / (NEAR_QUARTERS * (uint64_t)profile->blocks) *
                    BYTE_PICOSECONDS;
    /* The first slice walks the longest chain. The others follow as fast as the link or the lanes
     * allow. */
    uint64_t first = depth * (HOP_PICOSECONDS + wire / rounds);
    return first + (slices - 1) * max_size(wire, (rounds * HOP_PICOSECONDS + wire) / LANES);
}
