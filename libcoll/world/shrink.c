/* A shrink builds a new world, since the old one's tree may run through a rank that is gone. */
#include "libcoll/world/comm.h"

#include <stdio.h>
#include <stdlib.h>

/* Sets `ranks` to those of the new world, and strikes the lost ones out of the first list. */
static void renumber(shrink_spec_t *spec, int *ranks, const bool *survives, bool *left_out,
                     int size)
{
    int count = 0, own = spec->rank;
    for (int first = 0, rank = 0; first < size; first++) {
        if (left_out[first])
            continue;
        if (rank == own)
            spec->rank = count;
        left_out[first] = !survives[rank++];
        ranks[count] = count;
        count += !left_out[first];
    }
    spec->ranks = ranks;
    spec->size = count;
}

static bool is_own_failure(control_t *control)
{
    const finding_t *finding = &control_world(control)->verdict.finding;
    return finding->cause == CAUSE_OWN && finding->culprit == control_rank(control);
}

/* A rank or link that is lost while the new world is furnished takes a shrink of that world. */
static coll_status_t shrink(coll_comm_t *comm, settings_t *settings, bool *left_out, int *ranks,
                            coll_comm_t **result)
{
    int size = comm->topology.size;
    bool *survives = left_out + size;
    shrink_spec_t spec = {comm->group.id, comm->ranks, size, comm->topology.rank, settings};
    control_t *control = control_retain(comm->engine->control), *next;
    for (;; control = next) {
        coll_status_t status = control_shrink(control, &spec, survives, &next);
        control_close(control);
        if (status)
            return status;
        int before = spec.size;
        renumber(&spec, ranks, survives, left_out, size);
        spec.group = control_id(next);
        status = world_create(control_retain(next), settings, result);
        bool in_vain = spec.size == before && control != comm->engine->control;
        if (!status || is_own_failure(next) || in_vain) {
            control_close(next);
            return status;
        }
    }
}

coll_status_t comm_shrink(coll_comm_t *comm, coll_comm_t **result)
{
    settings_t settings = world_of(comm)->settings;
    if (engine_fail(comm, COLL_ERR_ABORTED, "called coll_shrink") == COLL_ERR_ARGUMENT ||
        !engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    bool again = comm->has_shrunk;
    comm->has_shrunk = true;
    settings.timeout = comm->timeout;
    engine_unlock(comm->engine);
    if (again)
        return error_set(COLL_ERR_ARGUMENT, "coll_shrink was called twice on one communicator");

    size_t size = (size_t)comm->topology.size;
    bool *left_out = calloc(2 * size, sizeof *left_out);
    int *ranks = calloc(size, sizeof *ranks);
    char earlier[ERROR_TEXT_BYTES];
    snprintf(earlier, sizeof earlier, "%s", coll_last_error());
    coll_status_t status = left_out && ranks
                               ? shrink(comm, &settings, left_out, ranks, result)
                               : error_set(COLL_ERR_RESOURCE, "out of memory for coll_shrink");
    free(ranks);
    if (status) {
        free(left_out);
        return status;
    }
    error_record("%s", earlier); /* A join that was tried in vain is no failure. */
    comm->left_out = left_out;
    return COLL_OK;
}

int comm_failed_ranks(const coll_comm_t *comm, int *ranks, int capacity)
{
    const bool *left_out = comm->left_out;
    int count = 0;
    for (int rank = 0; comm->group.status && rank < comm->topology.size; rank++) {
        if (left_out ? !left_out[rank]
                     : !finding_blames(&comm->group.verdict.finding, comm->ranks[rank]))
            continue;
        if (count < capacity)
            ranks[count] = rank;
        count++;
    }
    return count;
}
