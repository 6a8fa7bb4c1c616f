/* Making and unmaking a communicator, which is little more than a list of a world's ranks. */
#ifndef COLL_WORLD_COMM_H
#define COLL_WORLD_COMM_H

#include "libcoll/world/world.h"

/* The region that the first communicator of a world gets. */
#define FIRST_REGION UINT64_MAX

typedef struct {
    int rank;        /* in the world */
    uint64_t region; /* of its node's arena, for the slots if it is the first there; 0 for none */
} comm_member_t;

typedef struct {
    uint64_t id;
    const comm_member_t *members;
    int size, rank;
    double timeout;
    bool split;
} comm_spec_t;

/* Local, and needs no lock. All members must give the same id and list. */
coll_status_t comm_create(world_t *world, const comm_spec_t *spec, coll_comm_t **result);

/* The rest is what the calls of coll.h do once their arguments are checked. */
coll_status_t comm_finalize(coll_comm_t *comm);

/* For a finalized communicator without requests. */
void comm_free(coll_comm_t *comm);

coll_status_t comm_split(coll_comm_t *comm, int colour, int key, coll_comm_t **result);
coll_status_t comm_subgroup(coll_comm_t *comm, const int *ranks, int size, int rank,
                            coll_comm_t **result);
coll_status_t comm_shrink(coll_comm_t *comm, coll_comm_t **result);
int comm_failed_ranks(const coll_comm_t *comm, int *ranks, int capacity);
coll_status_t comm_allocate(coll_comm_t *comm, size_t bytes, void **pointer);
coll_status_t comm_release(coll_comm_t *comm, void *pointer, bool detach);

#endif
