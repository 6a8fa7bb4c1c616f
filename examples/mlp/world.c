#include "examples/mlp/world.h"

#include "examples/mlp/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool world_check(world_t *world, coll_status_t status)
{
    if (status == COLL_OK)
        return true;
    if (!world->broken) /* later failures only echo the first */
        error_set("%s", coll_last_error());
    world->broken = true;
    return false;
}

static bool finish(world_t *world, double start, coll_status_t status)
{
    world->waited += seconds_now() - start;
    return world_check(world, status);
}

bool world_join(world_t *world)
{
    *world = (world_t){0};
    gethostname(world->host, sizeof world->host - 1);
    if (!world_check(world, coll_init(NULL, &world->comm)))
        return false;
    world->rank = coll_rank(world->comm);
    world->size = coll_size(world->comm);
    return true;
}

bool world_leave(world_t *world)
{
    return world_check(world, coll_finalize(world->comm));
}

bool world_sum(world_t *world, void *values, size_t count, coll_dtype_t dtype)
{
    double start = seconds_now();
    return finish(world, start,
                  coll_allreduce(world->comm, values, values, count, dtype, COLL_SUM));
}

bool world_sum_start(world_t *world, float *values, size_t count, coll_request_t **request)
{
    double start = seconds_now();
    return finish(
        world, start,
        coll_iallreduce(world->comm, values, values, count, COLL_FLOAT32, COLL_SUM, request));
}

bool world_wait(world_t *world, coll_request_t *request)
{
    double start = seconds_now();
    return finish(world, start, coll_wait(request));
}

bool world_sum_shards(world_t *world, float *values, size_t each, coll_request_t **request)
{
    double start = seconds_now();
    float *own = values + world->rank * each;
    return finish(
        world, start,
        request
            ? coll_ireduce_scatter(world->comm, values, own, each, COLL_FLOAT32, COLL_SUM, request)
            : coll_reduce_scatter(world->comm, values, own, each, COLL_FLOAT32, COLL_SUM));
}

bool world_join_shards(world_t *world, float *values, size_t each)
{
    double start = seconds_now();
    float *own = values + world->rank * each;
    return finish(world, start, coll_allgather(world->comm, own, values, each, COLL_FLOAT32));
}

bool world_broadcast(world_t *world, void *bytes, size_t size, int root)
{
    double start = seconds_now();
    return finish(world, start, coll_broadcast(world->comm, bytes, size, COLL_UINT8, root));
}

bool world_agree(world_t *world, bool ok)
{
    /* The minima give the first rank that failed and the first that did not. */
    int32_t first[2] = {world->size, world->size};
    first[ok] = world->rank;
    if (!world_check(world, coll_allreduce(world->comm, first, first, 2, COLL_INT32, COLL_MIN)))
        return false;
    if (ok && first[false] == world->size)
        return true;

    char message[ERROR_SIZE] = "";
    if (first[true] == world->size)
        snprintf(message, sizeof message, "%s", error_message());
    else
        snprintf(message, sizeof message, "rank %d on %s: %s", world->rank, world->host,
                 error_message());
    return world_broadcast(world, message, sizeof message, first[false]) && fail("%s", message);
}

/* Boyer and Moore's vote: a rank that holds the majority's value, if there is a majority. */
static int majority_rank(const uint64_t *values, int size)
{
    int candidate = 0, lead = 0;
    for (int rank = 0; rank < size; rank++) {
        if (lead == 0)
            candidate = rank;
        lead += values[rank] == values[candidate] ? 1 : -1;
    }
    return candidate;
}

bool world_find_odd(world_t *world, uint64_t value, int *odd, int *usual)
{
    uint64_t *values = calloc(world->size, sizeof *values);
    bool ok = world_agree(world, values || fail("out of memory")) && values &&
              world_check(world, coll_allgather(world->comm, &value, values, 1, COLL_INT64));
    if (ok) {
        *usual = majority_rank(values, world->size);
        *odd = -1;
        for (int rank = 0; rank < world->size && *odd < 0; rank++)
            if (values[rank] != values[*usual])
                *odd = rank;
    }
    free(values);
    return ok;
}
