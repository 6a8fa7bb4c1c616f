/*
 * Turns a signature and the topology into a plan. Nothing that only one rank knows, such as
 * alignment or in-place use, has a say, so the ranks' plans always fit together.
 */
#ifndef COLL_SELECT_SELECT_H
#define COLL_SELECT_SELECT_H

#include "libcoll/base/settings.h"
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/select/cost.h"
#include "libcoll/select/topology.h"

/* Each lane has three areas: scratch, landing and carry. */
#define AREA_BYTES (512 * KIB)

/* With UCX's header, a chunk fits two of the 64 KiB packets that the kernel gives a network card.
 */
#define CHUNK_BYTES (127 * KIB)

enum { MAX_STAGES = 3, MAX_CANDIDATES = 3 };

typedef enum {
    STAGE_MESSAGES,  /* an algorithm over UCX */
    STAGE_SHARDS,    /* the same between nodes, with a shard for each of several local ranks */
    STAGE_EXCHANGE,  /* in a node: all post to shared slots, then all read */
    STAGE_NODE_RING, /* in a node: the ring, with sums written back into the slots */
    STAGE_DIRECT,    /* in a node: on the callers' buffers, if all are shared */
    STAGE_COUNTS,    /* in a node: the start of an uneven all-to-all */
} stage_kind_t;

/* The carry holds partial values between two stages. */
typedef enum { USER_INPUT, USER_OUTPUT, CARRY } buffer_t;

typedef struct {
    stage_kind_t kind;
    call_kind_t pattern;
    const algorithm_t *algorithm; /* for messages */
    int blocks;
    buffer_t input, output;
    shape_t shape;
    int member;         /* this rank's index in the stage */
    const int *members; /* for messages: the rank of each index; NULL if they are equal */
    int root_rank;      /* replaces members[shape.root] */

    /* With shards, the members are nodes. */
    const topology_t *topology;
    int shards;             /* at a time: at most the ranks of the smallest node */
    int passes, first_pass; /* pass p has the shards from p * `shards` on */
    int first_shard;        /* that this rank carries */
} stage_t;

/* Each slice of the call passes through the stages in order. */
typedef struct {
    size_t slice; /* elements of the call's count */
    size_t slices;
    int stage_count;
    stage_t stages[MAX_STAGES];
} plan_t;

typedef struct {
    profile_t candidates[CALL_BROADCAST + 1][MAX_CANDIDATES];
} menu_t;

/* The ways between nodes. transport/rails.h explains rails and teams. */
typedef struct {
    int rails, teams;
    bool rdma;
} links_t;

typedef struct {
    const topology_t *topology;
    algo_choice_t algo;
    bool reproducible, crowded;
    size_t chunk_bytes, slot_bytes;
    size_t tiny_bytes; /* below this count, in bytes, every plan is one exchange of one slot */
    links_t links;     /* one rail of TCP, unless it is set afterwards */
    menu_t flat, leaders;
} selector_t;

/* `crowded`: this node has more ranks than CPUs. */
void selector_init(selector_t *selector, const topology_t *topology, const settings_t *settings,
                   size_t slot_bytes, bool crowded);

size_t select_chunk_bytes(const settings_t *settings);

/* The size of the messages in which `bytes` go to one peer, LANES at a time. */
size_t select_message_bytes(links_t links, size_t chunk_bytes, size_t bytes);

/* False if no collective uses shared memory. */
bool select_shares_memory(const selector_t *selector);

/* False if every collective stays in shared memory. */
bool select_uses_messages(const selector_t *selector);

void select_plan(const selector_t *selector, const signature_t *signature, plan_t *plan);

/* The plan to try first once the communicator has shared buffers. False if it would not pay. */
bool select_direct(const selector_t *selector, const signature_t *signature, plan_t *plan);

/* The plan that an uneven all-to-all begins with, if it uses no messages. */
void select_counts(const selector_t *selector, plan_t *plan);

/* Such as "node ring, halving over 4 ranks, node exchange". */
void plan_describe(const plan_t *plan, char *text, size_t size);

static inline int stage_rank(const stage_t *stage, int member)
{
    if (member == stage->shape.root)
        return stage->root_rank;
    return stage->members ? stage->members[member] : member;
}

/* The rank that messages for a member go to. */
static inline int stage_peer(const stage_t *stage, int shard, int member)
{
    return stage->shards ? topology_carrier(stage->topology, member, shard)
                         : stage_rank(stage, member);
}

/* The rank that a member's block belongs to. A small node has none for its last shards. */
static inline int stage_owner(const stage_t *stage, int shard, int member)
{
    if (stage->shards && shard >= topology_node_size(stage->topology, member))
        return NOBODY;
    return stage_peer(stage, shard, member);
}

/* Whether a ring takes its blocks from the node, and gives them back, one at a time. */
static inline bool stage_trickles(const stage_t *stage)
{
    return stage->algorithm->neighbours_only && stage->blocks > 1;
}

#endif
