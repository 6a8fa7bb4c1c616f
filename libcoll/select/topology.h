/* Which ranks share a node, meaning that they share memory. */
#ifndef COLL_SELECT_TOPOLOGY_H
#define COLL_SELECT_TOPOLOGY_H

#include <coll.h>

typedef struct {
    int size, rank;
    int nodes; /* numbered in order of their lowest rank */
    int local_size, local_rank;
    int *node_of;  /* by rank */
    int *position; /* by rank: its index in `by_node` */
    int *by_node;  /* all ranks, node after node */
    int *leaders;  /* by node: its lowest rank */
} topology_t;

/* `leader_of[r]` is the lowest rank on r's node. False if memory runs out. */
bool topology_create(topology_t *topology, int rank, int size, const int *leader_of);
void topology_destroy(topology_t *topology);

static inline int topology_local_rank(const topology_t *topology, int rank)
{
    int leader = topology->leaders[topology->node_of[rank]];
    return topology->position[rank] - topology->position[leader];
}

#endif
