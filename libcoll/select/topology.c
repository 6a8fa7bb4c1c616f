#include "libcoll/select/topology.h"

#include <stdlib.h>
#include <string.h>

static void count_ranks(topology_t *topology)
{
    topology->fewest = topology->size;
    for (int node = 0; node < topology->nodes; node++) {
        int size = topology_node_size(topology, node);
        topology->fewest = size < topology->fewest ? size : topology->fewest;
        topology->most = size > topology->most ? size : topology->most;
        for (int rest; size; size = rest) {
            rest = topology->common % size;
            topology->common = size;
        }
    }
}

bool topology_create(topology_t *topology, int rank, int size, const int *leader_of)
{
    size_t n = (size_t)size;
    int *tables = calloc(6 * n + 1, sizeof *tables);
    if (!tables)
        return false;
    *topology = (topology_t){size,
                             rank,
                             .node_of = tables,
                             .position = tables + n,
                             .by_node = tables + 2 * n,
                             .leaders = tables + 3 * n,
                             .carriers = tables + 4 * n,
                             .ends = tables + 5 * n};

    /* A counting sort by node. */
    int *node_of = topology->node_of, *next = topology->ends;
    for (int r = 0; r < size; r++) {
        if (leader_of[r] == r)
            topology->leaders[topology->nodes] = r;
        node_of[r] = leader_of[r] == r ? topology->nodes++ : node_of[leader_of[r]];
        next[node_of[r] + 1]++;
    }
    topology->local_size = next[node_of[rank] + 1];
    for (int node = 1; node < topology->nodes; node++)
        next[node] += next[node - 1];
    for (int r = 0; r < size; r++) {
        topology->position[r] = next[node_of[r]]++;
        topology->by_node[topology->position[r]] = r;
    }
    topology->local_rank = topology_local_rank(topology, rank);
    memcpy(topology->carriers, topology->by_node, n * sizeof *tables);
    count_ranks(topology);
    return true;
}

void topology_order_carriers(topology_t *topology, const int *team_of, int teams)
{
    int *next = topology->carriers;
    for (int node = 0; node < topology->nodes; node++) {
        int size = topology_node_size(topology, node);
        const int *ranks = topology->by_node + topology->ends[node] - size;
        for (int turn = 0; next < topology->carriers + topology->ends[node]; turn++)
            for (int team = 0; team < teams; team++)
                for (int i = 0, passed = 0; i < size && passed <= turn; i++)
                    if (team_of[ranks[i]] == team && passed++ == turn)
                        *next++ = ranks[i];
    }
}

int topology_first_shard(const topology_t *topology, int rank)
{
    int shard = 0;
    while (topology_carrier(topology, topology->node_of[rank], shard) != rank)
        shard++;
    return shard;
}

void topology_destroy(topology_t *topology)
{
    free(topology->node_of);
    topology->node_of = NULL;
}
