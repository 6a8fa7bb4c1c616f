/* A split that only its members call. They know the list, and agree on the rest by messages. */
#include "libcoll/world/founding.h"

#include <stdlib.h>

/* The table goes up a binomial tree and down again. Each word but the hash has one writer. */
enum { LIST_HASH, SERIAL, REGIONS };

typedef struct {
    coll_comm_t *parent;
    const int *ranks;
    int size, rank;
    uint64_t *table;
} subgroup_t;

static coll_status_t pass(const subgroup_t *group, call_kind_t kind, int member, uint64_t *table)
{
    call_t call = {
        {REGIONS + (size_t)group->size, group->ranks[member], kind, COLL_INT64, OP_SUBGROUP, 0},
        (char *)table,
        (char *)table,
        .tag = SUBGROUP_TAG};
    return engine_call(group->parent, &call);
}

static coll_status_t hear(const subgroup_t *group, int member)
{
    uint64_t *theirs = group->table + REGIONS + group->size;
    coll_status_t status = pass(group, CALL_RECV, member, theirs);
    if (status)
        return status;
    if (theirs[LIST_HASH] != group->table[LIST_HASH]) {
        char text[SIGNATURE_TEXT_BYTES];
        return engine_fail(group->parent, COLL_ERR_MISMATCH,
                           signature_other_list(group->ranks[member], text));
    }
    for (int word = SERIAL; word < REGIONS + group->size; word++)
        group->table[word] |= theirs[word];
    return COLL_OK;
}

/* In a tree no two ranks send to each other at once, so a send may wait for its receive. */
static coll_status_t agree(const subgroup_t *group)
{
    coll_status_t status = COLL_OK;
    int rank = group->rank, step = 1;
    for (; !status && step < group->size && !(rank & step); step *= 2)
        if (rank + step < group->size)
            status = hear(group, rank + step);
    if (!status && rank)
        status = pass(group, CALL_SEND, rank - step, group->table);
    if (!status && rank)
        status = hear(group, rank - step);
    while (!status && (step /= 2))
        if (rank + step < group->size)
            status = pass(group, CALL_SEND, rank + step, group->table);
    return status;
}

/* Whether this rank is the first of several members on its node. */
static bool brings_region(const subgroup_t *group)
{
    const coll_comm_t *parent = group->parent;
    const topology_t *topology = &world_of(parent)->topology;
    for (int member = 0; member < group->size; member++)
        if (member != group->rank && topology->node_of[parent->ranks[group->ranks[member]]] ==
                                         topology->node_of[topology->rank])
            return member > group->rank;
    return false;
}

static coll_status_t form(const subgroup_t *group, const founding_t *own, coll_comm_t **result)
{
    uint64_t *table = group->table;
    comm_member_t *members = (comm_member_t *)(table + 2 * (REGIONS + (size_t)group->size));
    table[LIST_HASH] = hash_bytes(0, group->ranks, (size_t)group->size * sizeof *group->ranks);
    table[SERIAL] = group->rank == 0 ? own->serial : 0;
    table[REGIONS + group->rank] = own->region;
    coll_status_t status = agree(group);
    if (status)
        return status;
    for (int member = 0; member < group->size; member++)
        members[member] =
            (comm_member_t){group->parent->ranks[group->ranks[member]], table[REGIONS + member]};
    comm_spec_t spec = {0, members, group->size, group->rank, own->timeout, true};
    return founding_create(group->parent, &spec, table[SERIAL], result);
}

coll_status_t comm_subgroup(coll_comm_t *comm, const int *ranks, int size, int rank,
                            coll_comm_t **result)
{
    subgroup_t group = {comm, ranks, size, rank, NULL};
    founding_t own;
    if (!founding_begin(comm, brings_region(&group), &own))
        return COLL_ERR_ARGUMENT;
    group.table = calloc(REGIONS + (size_t)size, 2 * sizeof(uint64_t) + sizeof(comm_member_t));
    coll_status_t status =
        group.table ? form(&group, &own, result)
                    : engine_fail(comm, COLL_ERR_RESOURCE, "out of memory for coll_subgroup");
    free(group.table);
    founding_end(comm, &own, *result);
    return status;
}
