#include "examples/mlp/survive.h"

#include "examples/mlp/error.h"

#include <stdio.h>
#include <string.h>

/* A failure that costs no rank may come back for ever. */
enum { MOST_IDLE_SHRINKS = 3, MOST_LISTED = 8 };

static void list_lost(coll_comm_t *comm, char lost[static 64])
{
    int ranks[MOST_LISTED], count = 0, used = 0;
    coll_failed_ranks(comm, ranks, MOST_LISTED, &count);
    for (int i = 0; i < count && i < MOST_LISTED; i++)
        used += sprintf(lost + used, "%s%d", i ? "," : "", ranks[i]);
    sprintf(lost + used, "%s", count == 0 ? "none" : count > MOST_LISTED ? ",..." : "");
}

/* Leaves the old communicator to the caller. */
static bool shrink(world_t *world)
{
    coll_comm_t *smaller;
    if (coll_shrink(world->comm, &smaller))
        return fail("%s", coll_last_error());
    world->idle_shrinks = coll_size(smaller) == world->size ? world->idle_shrinks + 1 : 0;
    world->comm = smaller;
    world->rank = coll_rank(smaller);
    world->size = coll_size(smaller);
    world->broken = false;
    return true;
}

static bool catch_up(model_t *model, const buckets_t *buckets, double lr, progress_t *progress,
                     bool *stopping)
{
    world_t *world = model->world;
    int64_t leader = (int64_t)progress->step * world->size + world->rank;
    struct {
        progress_t progress;
        int64_t stopping;
    } state = {*progress, *stopping};
    if (!world_check(world,
                     coll_allreduce(world->comm, &leader, &leader, 1, COLL_INT64, COLL_MAX)) ||
        !world_broadcast(world, &state, sizeof state, (int)(leader % world->size)))
        return false;
    if (state.progress.step > progress->step)
        step_update(model, buckets, lr, state.progress.step);
    *progress = state.progress;
    *stopping = state.stopping;
    return true;
}

bool survive(model_t *model, const buckets_t *buckets, double lr, progress_t *progress,
             bool *stopping, char lost[static 64])
{
    world_t *world = model->world;
    coll_comm_t *first = world->comm; /* it holds the gradients */
    float *grads = model->params.grads;
    bool ok = false;
    while (!ok && world->broken && world->idle_shrinks < MOST_IDLE_SHRINKS) {
        coll_comm_t *failed = world->comm;
        if (!shrink(world))
            break;
        if (failed == first)
            list_lost(first, lost);
        else
            coll_finalize(failed);
        ok = catch_up(model, buckets, lr, progress, stopping) && model_allocate_grads(model);
    }
    if (world->comm != first) {
        coll_finalize(first);
        model->params.grads = model->params.grads == grads ? NULL : model->params.grads;
    }
    return ok;
}
