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
    int *ends;     /* by node: where its ranks end in `by_node` */
    int *carriers; /* as `by_node`, but each node's ranks in the order in which they take shards */
    int fewest, most, common; /* ranks in a node, and the greatest divisor of all those counts */
} topology_t;

/* `leader_of[r]` is the lowest rank on r's node. False if memory runs out. */
bool topology_create(topology_t *topology, int rank, int size, const int *leader_of);

/* Takes one rank of each team after another, so that a shard stays in one team on all nodes. */
void topology_order_carriers(topology_t *topology, const int *team_of, int teams);

void topology_destroy(topology_t *topology);

static inline int topology_local_rank(const topology_t *topology, int rank)
{
    int leader = topology->leaders[topology->node_of[rank]];
    return topology->position[rank] - topology->position[leader];
}

static inline int topology_node_size(const topology_t *topology, int node)
{
    return topology->ends[node] - (node ? topology->ends[node - 1] : 0);
}

/* The rank that carries a shard for a node. Past its last rank, the order begins again. */
static inline int topology_carrier(const topology_t *topology, int node, int shard)
{
    int size = topology_node_size(topology, node);
    return topology->carriers[topology->ends[node] - size + shard % size];
}

/* The lowest shard that a rank carries. */
int topology_first_shard(const topology_t *topology, int rank);

#endif
