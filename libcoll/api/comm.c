/* The life of a communicator, and what it can be asked. */
#include "libcoll/world/comm.h"
#include "libcoll/api/check.h"

#include <math.h>
#include <stdio.h>

/* Later releases only add fields, so the first release's size is the least there can be. */
#define FIRST_CONFIG_BYTES (offsetof(coll_config_t, store) + sizeof(coll_store_t))

static coll_status_t read_config(const coll_config_t *given, coll_config_t *config)
{
    if (given->struct_size < FIRST_CONFIG_BYTES)
        return error_set(COLL_ERR_ARGUMENT, "the config was not started from COLL_CONFIG_INIT");
    memcpy(config, given, min_size(given->struct_size, sizeof *config));
    if (!(config->timeout >= 0) || isinf(config->timeout))
        return error_set(COLL_ERR_ARGUMENT, "the config's timeout %g is not a number of seconds",
                         config->timeout);
    if (!config->store.put != !config->store.get)
        return error_set(COLL_ERR_ARGUMENT, "the config's store needs both put and get");
    if (config->store.put &&
        (config->size > MAX_RANKS || config->rank < 0 || config->rank >= config->size))
        return error_set(COLL_ERR_ARGUMENT,
                         "the config has rank %d of %d; ranks count from 0, and the limit is %d",
                         config->rank, config->size, MAX_RANKS);
    return COLL_OK;
}

coll_status_t coll_init(const coll_config_t *config, coll_comm_t **comm)
{
    if (!comm)
        return refuse_null("coll_init");
    *comm = NULL;
    coll_config_t complete = COLL_CONFIG_INIT;
    coll_status_t status = config ? read_config(config, &complete) : COLL_OK;
    if (status)
        return status;
    settings_t settings;
    status = settings_read(&settings);
    if (complete.timeout > 0)
        settings.timeout = complete.timeout;
    control_t *control;
    status = control_open(&complete, &settings, status, &control);
    return status ? status : world_create(control, &settings, comm);
}

coll_status_t coll_finalize(coll_comm_t *comm)
{
    return comm ? comm_finalize(comm) : COLL_OK;
}

coll_status_t coll_split(coll_comm_t *comm, int colour, int key, coll_comm_t **result)
{
    if (result)
        *result = NULL;
    if (!comm)
        return refuse_null("coll_split");
    return result ? comm_split(comm, colour, key, result)
                  : call_refuse(comm, &(call_t){.signature.kind = CALL_SPLIT}, REFUSED_NULL);
}

/* Sets `*own` to this rank's place in the list. */
static coll_status_t check_members(const topology_t *topology, const int *ranks, int count,
                                   int *own)
{
    uint8_t listed[MAX_RANKS / 8];
    memset(listed, 0, divide_up((size_t)topology->size, 8));
    *own = -1;
    for (int i = 0; i < count; i++) {
        int rank = ranks[i];
        if (rank < 0 || rank >= topology->size)
            return error_set(COLL_ERR_ARGUMENT,
                             "coll_subgroup was given rank %d, but the ranks are 0 to %d", rank,
                             topology->size - 1);
        if (listed[rank / 8] >> rank % 8 & 1)
            return error_set(COLL_ERR_ARGUMENT, "coll_subgroup was given rank %d twice", rank);
        listed[rank / 8] |= 1 << rank % 8;
        *own = rank == topology->rank ? i : *own;
    }
    if (*own < 0)
        return error_set(COLL_ERR_ARGUMENT,
                         "rank %d called coll_subgroup, but is not in its list; only members call",
                         topology->rank);
    return COLL_OK;
}

coll_status_t coll_subgroup(coll_comm_t *comm, const int *ranks, int count, coll_comm_t **result)
{
    if (result)
        *result = NULL;
    if (!comm || !ranks || !result)
        return refuse_null("coll_subgroup");
    int own;
    coll_status_t status = check_members(&comm->topology, ranks, count, &own);
    return status ? status : comm_subgroup(comm, ranks, count, own, result);
}

coll_status_t coll_shrink(coll_comm_t *comm, coll_comm_t **result)
{
    if (result)
        *result = NULL;
    return comm && result ? comm_shrink(comm, result) : refuse_null("coll_shrink");
}

coll_status_t coll_failed_ranks(coll_comm_t *comm, int *ranks, int capacity, int *count)
{
    if (!comm || !count || (!ranks && capacity > 0))
        return refuse_null("coll_failed_ranks");
    if (capacity < 0)
        return error_set(COLL_ERR_ARGUMENT, "coll_failed_ranks was given the capacity %d",
                         capacity);
    *count = comm_failed_ranks(comm, ranks, capacity);
    return COLL_OK;
}

coll_status_t coll_mem_alloc(coll_comm_t *comm, size_t bytes, void **pointer)
{
    if (pointer)
        *pointer = NULL;
    if (!comm)
        return refuse_null("coll_mem_alloc");
    return pointer ? comm_allocate(comm, bytes, pointer)
                   : call_refuse(comm, &(call_t){.signature.kind = CALL_MEM_ALLOC}, REFUSED_NULL);
}

coll_status_t coll_mem_free(coll_comm_t *comm, void *pointer)
{
    return comm ? comm_release(comm, pointer, false) : refuse_null("coll_mem_free");
}

coll_status_t coll_mem_detach(coll_comm_t *comm, void *pointer)
{
    return comm ? comm_release(comm, pointer, true) : refuse_null("coll_mem_detach");
}

coll_status_t coll_abort(coll_comm_t *comm, const char *reason)
{
    if (!comm)
        return refuse_null("coll_abort");
    char text[ERROR_TEXT_BYTES];
    snprintf(text, sizeof text, "called coll_abort: %s", reason ? reason : "no reason given");
    coll_status_t status = engine_fail(comm, COLL_ERR_ABORTED, text);
    return status == COLL_ERR_ABORTED ? COLL_OK : status;
}

coll_status_t coll_set_timeout(coll_comm_t *comm, double seconds)
{
    if (!comm)
        return refuse_null("coll_set_timeout");
    if (!(seconds > 0) || isinf(seconds))
        return error_set(COLL_ERR_ARGUMENT, "the timeout %g is not a positive number of seconds",
                         seconds);
    if (!engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    comm->timeout = seconds;
    control_vigil(comm->engine->control)->timeout = seconds;
    engine_unlock(comm->engine);
    return COLL_OK;
}

coll_status_t coll_peer_transport(coll_comm_t *comm, int peer, char *text, size_t size)
{
    if (!comm || !text)
        return refuse_null("coll_peer_transport");
    if (!engine_lock(comm->engine))
        return COLL_ERR_ARGUMENT;
    coll_status_t status = COLL_OK;
    ucx_t *ucx = comm->engine->fabric.ucx;
    if (comm->group.status)
        status = error_set((coll_status_t)comm->group.status, "%s", comm->group.verdict.text);
    else if (peer < 0 || peer >= comm->topology.size || !ucx ||
             !ucx_connected(ucx, comm->ranks[peer]))
        status = error_set(COLL_ERR_ARGUMENT, "rank %d has sent no message to rank %d",
                           comm->topology.rank, peer);
    else
        ucx_describe(ucx, comm->ranks[peer], text, size);
    engine_unlock(comm->engine);
    return status;
}

const char *coll_rails(const coll_comm_t *comm)
{
    return comm ? comm->engine->fabric.rails.names : "";
}

const char *coll_rails_warning(const coll_comm_t *comm)
{
    return comm ? comm->engine->fabric.rails.warning : "";
}

int coll_rank(const coll_comm_t *comm)
{
    return comm ? comm->topology.rank : -1;
}

int coll_size(const coll_comm_t *comm)
{
    return comm ? comm->topology.size : -1;
}

int coll_local_rank(const coll_comm_t *comm)
{
    return comm ? comm->topology.local_rank : -1;
}

int coll_local_size(const coll_comm_t *comm)
{
    return comm ? comm->topology.local_size : -1;
}

const char *coll_version(void)
{
    return DDP_VERSION;
}
