#include "libcoll/select/topology.h"

#include <stdlib.h>

bool topology_create(topology_t *topology, int rank, int size, const int *leader_of)
{
    size_t n = (size_t)size;
    int *tables = calloc(5 * n + 1, sizeof *tables);
    if (!tables)
        return false;
    *topology = (topology_t){size,
                             rank,
                             .node_of = tables,
                             .position = tables + n,
                             .by_node = tables + 2 * n,
                             .leaders = tables + 3 * n};

    /* A counting sort by node. */
    int *node_of = topology->node_of, *next = tables + 4 * n;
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
    return true;
}

void topology_destroy(topology_t *topology)
{
    free(topology->node_of);
    topology->node_of = NULL;
}
