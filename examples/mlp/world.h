/*
 * The ranks of the job: libcoll's calls with a stopwatch on them, and their statuses turned into
 * error.h's convention. All of these are collective.
 */
#ifndef MLP_WORLD_H
#define MLP_WORLD_H

#include <coll.h>
#include <stdint.h>

typedef struct {
    coll_comm_t *comm;
    int rank, size;
    char host[64];
    double waited;    /* seconds spent inside the calls below */
    bool broken;      /* a call failed, so the ranks can no longer talk */
    int idle_shrinks; /* in a row, that have lost no rank */
} world_t;

/* Seconds on a monotonic clock. Local. */
double seconds_now(void);

/* Call world_leave afterwards, also on failure. */
bool world_join(world_t *world);
bool world_leave(world_t *world);

/* Turns the status of a direct libcoll call into a result. Local. */
bool world_check(world_t *world, coll_status_t status);

/* In place. Every request that world_sum_start yields needs its world_wait. */
bool world_sum(world_t *world, void *values, size_t count, coll_dtype_t dtype);
bool world_sum_start(world_t *world, float *values, size_t count, coll_request_t **request);
bool world_wait(world_t *world, coll_request_t *request);

/*
 * In place, on one shard of `each` values for every rank. The first sums only this rank's shard,
 * in the background if there is a `request`. The second gives every rank all shards.
 */
bool world_sum_shards(world_t *world, float *values, size_t each, coll_request_t **request);
bool world_join_shards(world_t *world, float *values, size_t each);

bool world_broadcast(world_t *world, void *bytes, size_t size, int root);

/*
 * True if `ok` is true on every rank. If not, all ranks fail with the message of the first that
 * failed. Follow with this whatever can fail on one rank alone, so that nobody is left waiting.
 */
bool world_agree(world_t *world, bool ok);

/*
 * Compares one value from each rank. `*odd` is the first rank that differs from the majority, or
 * -1 if all are equal; `*usual` is then a rank that it differs from.
 */
bool world_find_odd(world_t *world, uint64_t value, int *odd, int *usual);

#endif
