/*
 * The slots through which a communicator's ranks on one node exchange data: a region of the arena.
 *
 * Each lane has its own slots, and uses them for one exchange or ring after another. In each use a
 * rank fills one slot. No rank completes a use before all have begun it, so two sets of slots in
 * turn need no acknowledgements. Two ranks need only one set: each refills the slot that it read
 * last, whose lines its cache already owns.
 */
#ifndef COLL_TRANSPORT_NODE_H
#define COLL_TRANSPORT_NODE_H

#include "libcoll/select/cost.h"
#include "libcoll/transport/arena.h"

/* The flag holds a token made of the call's stamp, the use and the turn. */
typedef struct {
    _Atomic uint64_t flag;
    char tiny[CACHE_LINE - sizeof(uint64_t)]; /* arrives together with the flag */
    char gap[CACHE_LINE];                     /* processors fetch lines in pairs */
    char data[];
} slot_t;

enum { NODE_CPU_HINTS = 1024, NODE_LEADS = 256, SLOT_BYTES_PER_RANK = 32 };

typedef struct {
    _Atomic uint32_t sleepers; /* a count, and a bit once any rank has slept soundly */
    _Atomic uint32_t bell;
    _Atomic uint32_t broken; /* a rank has taken back buffers that others may still be reading */
    _Atomic uint32_t way;    /* that the first rank has chosen for a large call */
    _Atomic int32_t holders, departed;    /* counts of ranks */
    _Atomic int16_t cpus[NODE_CPU_HINTS]; /* where each rank last waited for a crowded core */
    _Atomic uint32_t leads[NODE_LEADS];   /* set while others sleep until that rank ends its use */
} node_header_t;

typedef struct {
    int size, rank;
    size_t slot_bytes;
    size_t cache_share;    /* bytes of the caches that a rank's buffers can count on */
    node_header_t *header; /* while the region is mapped */
    char *slots;           /* while this rank holds them */
    struct {
        uint64_t uses;
        int side;
    } lanes[LANES];
    const arena_t *arena;
    uint64_t offset;
    int sleepers; /* in this process; they need the mapping */
} node_t;

size_t node_region_bytes(int size, size_t slot_bytes);

/* Maps nothing yet. A rank that is alone never needs to. */
node_t node_create(const arena_t *arena, uint64_t offset, int size, int rank);

/* A use needs both. The first fails with errno set; the second only for a moment. */
bool node_map(node_t *node);
bool node_hold(node_t *node);

/* Between uses. When no rank holds the slots, their memory is given back. */
void node_unmap(node_t *node);

/* For good. */
void node_leave(node_t *node);

/* What a sleeper waits on. */
typedef struct {
    _Atomic uint32_t *word;
    uint32_t value;
} bell_t;

/*
 * Sleeping: announce it, look once more, then sleep or withdraw. Any rank's publishing wakes it,
 * and without fail if it is `sound`. Or else it follows a rank that has yet to publish, and which
 * wakes it at the end of the use.
 */
bell_t node_announce_sleep(node_t *node, bool sound);
bell_t node_announce_following(node_t *node, int leader);
void node_sleep(bell_t bell, long nanoseconds);
void node_withdraw_sleep(node_t *node, bell_t bell);
void node_wake(node_t *node);
void node_wake_followers(node_t *node);

/* The slot that `filler` fills in the lane's current use. */
static inline slot_t *node_slot(const node_t *node, int lane, int filler)
{
    int side = node->lanes[lane].side;
    int index = node->size == 2 ? 2 * lane + (filler ^ side) : (2 * filler + side) * LANES + lane;
    return (slot_t *)(node->slots + (size_t)index * (sizeof(slot_t) + node->slot_bytes));
}

/* Where `sender` puts `bytes` for `receiver`: in the slot's only piece, or one for each peer. */
static inline char *slot_piece(slot_t *slot, size_t pieces, size_t bytes, int sender, int receiver)
{
    char *data = pieces * bytes <= sizeof slot->tiny ? slot->tiny : slot->data;
    return pieces > 1 ? data + (size_t)(receiver - (receiver > sender)) * bytes : data;
}

static inline uint64_t node_token(const node_t *node, int lane, uint64_t stamp, int turn)
{
    return stamp + (node->lanes[lane].uses << 20) + (uint64_t)turn;
}

static inline void node_end_use(node_t *node, int lane, bool last_read_own_slot)
{
    node->lanes[lane].uses++;
    if (node->size != 2 || !last_read_own_slot)
        node->lanes[lane].side ^= 1;
    if (node->header &&
        atomic_load_explicit(&node->header->leads[node->rank % NODE_LEADS], memory_order_relaxed))
        node_wake_followers(node);
}

/* Without a fence a wake-up can be missed, which is rare and costs one short sleep. */
static inline void slot_publish(node_t *node, slot_t *slot, uint64_t token)
{
    atomic_store_explicit(&slot->flag, token, memory_order_release);
    if (atomic_load_explicit(&node->header->sleepers, memory_order_relaxed))
        node_wake(node);
}

static inline bool slot_holds(const slot_t *slot, uint64_t token)
{
    return atomic_load_explicit(&slot->flag, memory_order_acquire) == token;
}

#endif
