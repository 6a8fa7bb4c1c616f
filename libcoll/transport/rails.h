/*
 * A rail is one way between all nodes: an RDMA port of each, or a TCP network. Rails need not be
 * routed to each other. They are dealt into teams, and each node has as many ranks in one team as
 * in another. Ranks of one team use all its rails; any other pair uses rail 0. Pure.
 */
#ifndef COLL_TRANSPORT_RAILS_H
#define COLL_TRANSPORT_RAILS_H

#include "libcoll/base/error.h"
#include "libcoll/transport/devices.h"

typedef struct {
    devices_t devices; /* without names, UCX's own settings choose */
    bool polled;       /* its fastest transport cannot wake a sleeper */
} rail_t;

typedef struct {
    int count, teams;
    bool rdma;
    bool pins; /* the callers' buffers may be registered */
    rail_t at[MAX_RAILS];
    int rank;
    uint8_t *team_of;   /* by world rank; NULL with one rail */
    const int *node_of; /* by world rank */
    char names[MAX_RAILS * sizeof(devices_t)];
    char warning[ERROR_TEXT_BYTES];
} rails_t;

typedef struct {
    int first, count;
} rail_range_t;

static inline rail_range_t rails_of_team(const rails_t *rails)
{
    int each = rails->count / rails->teams;
    return (rail_range_t){rails->team_of ? rails->team_of[rails->rank] * each : 0, each};
}

static inline rail_range_t rails_to(const rails_t *rails, int peer)
{
    if (rails->team_of && rails->team_of[peer] == rails->team_of[rails->rank] &&
        rails->node_of[peer] != rails->node_of[rails->rank])
        return rails_of_team(rails);
    return (rail_range_t){0, 1};
}

/* What a rank can offer. It travels as it is, and its texts may be cut short. */
typedef struct {
    char host[48];
    char names[MAX_RAILS][24];
    uint32_t locked_kib;
    uint8_t count;
    uint8_t affordable; /* how many it has the locked memory for */
    uint8_t unopened;   /* see ports_t */
    uint8_t near;       /* a bit for each that is close to this rank's CPUs */
} rails_card_t;

/*
 * Which of each rank's devices belong together: by position if all have as many, else by name.
 * Sets `picks[rank * MAX_RAILS + rail]` to an index into that rank's card, and returns the rails.
 */
int rails_match(const rails_card_t *cards, int size, uint8_t *picks);

/* The most teams that divide the rails and a node's ranks; `common` divides every node's. */
int rails_teams(int count, int common);

/* The most rails that a rank then opens. */
int rails_opened(int count, int common);

/* Puts each of a node's ranks in a team, if it can in one that `near[rank]` has the bit of. */
void rails_deal(const uint8_t *near, int ranks, int teams, uint8_t *team_of);

#endif
