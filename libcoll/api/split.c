#include "libcoll/api/check.h"
#include "libcoll/engine/engine.h"
#include "libcoll/world/setup.h"

#include <stdlib.h>

typedef struct {
    int colour, key, rank;
    control_contact_t contact;
} entry_t;

static int by_key_then_rank(const void *left, const void *right)
{
    const entry_t *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static coll_status_t join(coll_comm_t *comm, coll_comm_t *child, const entry_t *own,
                          entry_t *entries, control_contact_t *contacts)
{
    int size = 0, rank = 0;
    for (int r = 0; r < comm->topology.size; r++)
        if (entries[r].colour == own->colour)
            entries[size++] = entries[r];
    qsort(entries, (size_t)size, sizeof *entries, by_key_then_rank);
    for (int r = 0; r < size; r++) {
        contacts[r] = entries[r].contact;
        if (entries[r].rank == own->rank)
            rank = r;
    }
    coll_status_t status = control_join(child->control, comm->control, rank, size, contacts);
    return status ? status : comm_connect(child);
}

static coll_status_t prepare(coll_comm_t *comm, coll_comm_t **child, entry_t *own)
{
    if (!engine_lock(comm))
        return COLL_ERR_ARGUMENT;
    *child = comm_create(&comm->settings);
    engine_unlock(comm);
    if (!*child)
        return COLL_ERR_RESOURCE;
    return control_listen(&(*child)->settings, &(*child)->log, &(*child)->control, &own->contact);
}

coll_status_t coll_split(coll_comm_t *comm, int colour, int key, coll_comm_t **result)
{
    call_t call = {.signature = {sizeof(entry_t), .kind = CALL_SPLIT}};
    if (result)
        *result = NULL;
    if (!comm)
        return refuse_null("coll_split");
    if (!result)
        return call_refuse(comm, &call, REFUSED_NULL);

    entry_t own = {colour, key, comm->topology.rank, {{0}}};
    entry_t *entries = calloc((size_t)comm->topology.size, sizeof *entries);
    control_contact_t *contacts = calloc((size_t)comm->topology.size, sizeof *contacts);
    coll_comm_t *child = NULL;
    coll_status_t status = COLL_OK;
    if (!entries || !contacts)
        status = error_set(COLL_ERR_RESOURCE, "out of memory for coll_split");
    else if (colour >= 0)
        status = prepare(comm, &child, &own);

    if (status) {
        engine_fail(comm, status, coll_last_error());
    } else {
        call.send = (const char *)&own;
        call.recv = (char *)entries;
        status = engine_call(comm, &call);
    }
    if (!status && child)
        status = join(comm, child, &own, entries, contacts);
    free(entries);
    free(contacts);
    if (status)
        comm_destroy(child);
    else
        *result = child;
    return status;
}
