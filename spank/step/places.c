#include "spank/step/places.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct place {
    const struct report *node;
    uint32_t port;
};

/* Returns false if it does not fit. */
static bool add_item(char *list, size_t *length, const char *item)
{
    *length +=
        (size_t)snprintf(list + *length, PLACES_SIZE - *length, *length ? ",%s" : "%s", item);
    return *length < PLACES_SIZE;
}

void places_list_nodes(const struct report *const *nodes, uint32_t count, char *list)
{
    size_t length = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!add_item(list, &length, nodes[i]->endpoint.address)) {
            *list = '\0';
            return;
        }
    }
}

/* A node's tasks take its ports in the order of their ranks. */
static bool place_tasks(const struct report *node, struct place *places, struct problem *problem)
{
    char ranks[sizeof node->rank_list], *rest = ranks;
    text_copy(ranks, sizeof ranks, node->rank_list);
    if (!node->task_port)
        return fail(
            problem,
            "%s lacks the profile tensorflow, which other nodes have. Give --ddp=tensorflow "
            "to the whole step",
            node->node);
    for (uint32_t i = 0, rank; i < node->tasks; i++) {
        if (!text_number(strsep(&rest, ","), 0, node->world_size - 1, &rank) || places[rank].node)
            return fail(problem, "%s: its ranks do not fit this step", node->node);
        places[rank] = (struct place){node, node->task_port + i};
    }
    return true;
}

static bool write_tasks(const struct place *places, uint32_t count, char *list,
                        struct problem *problem)
{
    size_t length = 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        char item[INET6_ADDRSTRLEN + 16] = "";
        const char *address = places[rank].node ? places[rank].node->endpoint.address : "";
        text_append(item, sizeof item, network_is_ipv6(address) ? "\"[%s]:%u\"" : "\"%s:%u\"",
                    address, places[rank].port);
        if (!add_item(list, &length, item))
            return fail(problem,
                        "TF_CONFIG has room for %u of these %u tasks, since the kernel allows a "
                        "variable 128 KiB. Start one task on each node, or use fewer nodes",
                        rank, count);
    }
    return true;
}

bool places_list_tasks(const struct report *const *nodes, uint32_t count, char *list,
                       struct problem *problem)
{
    uint32_t profiles = 0;
    *list = '\0';
    for (uint32_t i = 0; i < count; i++)
        profiles |= nodes[i]->profiles;
    if (!(profiles & PROFILE_TENSORFLOW))
        return true;
    struct place *places = calloc(nodes[0]->world_size, sizeof *places);
    if (!places)
        return fail(problem, "out of memory");
    bool listed = true;
    for (uint32_t i = 0; listed && i < count; i++)
        listed = place_tasks(nodes[i], places, problem);
    listed = listed && write_tasks(places, nodes[0]->world_size, list, problem);
    free(places);
    return listed;
}
