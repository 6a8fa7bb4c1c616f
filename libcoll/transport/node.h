/*
 * Memory that the ranks of one node share: a nameless file, which starts with the slots and grows
 * with coll_mem_alloc.
 *
 * Each lane has its own slots, and uses them for one exchange or ring after another. In each use a
 * rank fills one slot. No rank completes a use before all have begun it, so two sets of slots in
 * turn need no acknowledgements. Two ranks need only one set: each refills the slot that it read
 * last, whose lines its cache already owns.
 */
#ifndef COLL_TRANSPORT_NODE_H
#define COLL_TRANSPORT_NODE_H

#include "libcoll/base/util.h"
#include "libcoll/select/cost.h"

#include <coll.h>
#include <stdatomic.h>

/* The flag holds a token made of the call's stamp, the use and the turn. */
typedef struct {
    _Atomic uint64_t flag;
    char tiny[CACHE_LINE - sizeof(uint64_t)]; /* arrives together with the flag */
    char gap[CACHE_LINE];                     /* processors fetch lines in pairs */
    char data[];
} slot_t;

enum { NODE_CPU_HINTS = 1024 };

typedef struct {
    _Atomic uint32_t sleepers;
    _Atomic uint32_t bell;
    _Atomic uint32_t broken; /* a rank has taken back buffers that others may still be reading */
    _Atomic uint64_t allowed_cpus[NODE_CPU_HINTS / 64]; /* the union of the ranks' bindings */
    _Atomic int16_t cpus[NODE_CPU_HINTS]; /* where each rank last waited for a crowded core */
} node_header_t;

typedef struct {
    int file; /* -1 for a rank that is alone */
    int size, rank;
    size_t slot_bytes;
    size_t cache_share; /* bytes of the caches that a rank's buffers can count on */
    size_t mapped_bytes;
    node_header_t *header;
    char *slots;
    struct {
        uint64_t uses;
        int side;
    } lanes[LANES];
} node_t;

/* The slot size that suits this processor. The node's lowest rank decides for all. */
size_t node_slot_bytes(size_t test_chunk);
size_t node_file_bytes(int capacity, size_t slot_bytes);

/* False, with errno set, past `ulimit -f`: growing the file that far would end the process. */
bool node_file_may_reach(uint64_t bytes);

/* Takes over `file`, also on failure. With -1 the memory is private. The caller sets size and rank.
 */
bool node_map(node_t *node, int file, int capacity, size_t slot_bytes);
void node_unmap(node_t *node);

/* Once every local rank has told its binding, all get the same answer: do they outnumber the CPUs?
 */
void node_tell_binding(node_t *node);
bool node_is_crowded(const node_t *node);

/* Sleeping: announce it, look once more, then sleep or withdraw. */
uint32_t node_announce_sleep(node_t *node);
void node_sleep(node_t *node, uint32_t bell, long nanoseconds);
void node_withdraw_sleep(node_t *node);
void node_wake(node_t *node);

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
