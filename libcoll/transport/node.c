#include "libcoll/transport/node.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EMPTYING = -1, SOUND_SLEEP = 1 << 30 };

_Static_assert(sizeof(node_header_t) <= 4096, "the header has one page");

/* A slot holds, for every rank, at least an element or what an uneven all-to-all says first. */
static size_t widened(size_t slot_bytes, int size)
{
    return max_size(slot_bytes, round_up((size_t)size * SLOT_BYTES_PER_RANK, CACHE_LINE));
}

size_t node_region_bytes(int size, size_t slot_bytes)
{
    size_t slots = (size_t)size * 2 * LANES, each = sizeof(slot_t) + widened(slot_bytes, size);
    size_t page = (size_t)getpagesize();
    return page + round_up(slots * each, page);
}

node_t node_create(const arena_t *arena, uint64_t offset, int size, int rank)
{
    return (node_t){.size = size,
                    .rank = rank,
                    .slot_bytes = widened(arena->slot_bytes, size),
                    .cache_share = arena->cache_share,
                    .arena = arena,
                    .offset = offset};
}

static size_t region_bytes(const node_t *node)
{
    return node_region_bytes(node->size, node->slot_bytes);
}

bool node_map(node_t *node)
{
    node->header = arena_map(node->arena, node->offset, region_bytes(node));
    if (node->header)
        madvise(node->header, region_bytes(node), MADV_DONTFORK);
    return node->header;
}

bool node_hold(node_t *node)
{
    int32_t holders = atomic_load(&node->header->holders);
    do {
        if (holders == EMPTYING)
            return false;
    } while (!atomic_compare_exchange_weak(&node->header->holders, &holders, holders + 1));
    node->slots = (char *)node->header + getpagesize();
    return true;
}

/* A rank in a use holds the slots, so without holders nothing in them is needed. */
static void let_go(node_t *node)
{
    size_t page = (size_t)getpagesize();
    _Atomic int32_t *holders = &node->header->holders;
    if (node->slots && atomic_fetch_sub(holders, 1) == 1 &&
        atomic_compare_exchange_strong(holders, &(int32_t){0}, EMPTYING)) {
        arena_punch(node->arena, node->offset + page, region_bytes(node) - page);
        atomic_store(holders, 0);
    }
    node->slots = NULL;
}

void node_unmap(node_t *node)
{
    let_go(node);
    munmap(node->header, region_bytes(node));
    node->header = NULL;
}

void node_leave(node_t *node)
{
    if (!node->header)
        return;
    let_go(node);
    bool last = atomic_fetch_add(&node->header->departed, 1) == node->size - 1;
    node_unmap(node);
    if (last)
        arena_punch(node->arena, node->offset, region_bytes(node));
}

/* The bit stays, and sends every publisher to node_wake, which fences. */
bell_t node_announce_sleep(node_t *node, bool sound)
{
    node_header_t *header = node->header;
    node->sleepers++;
    if (!(atomic_fetch_add(&header->sleepers, 1) & SOUND_SLEEP) && sound)
        atomic_fetch_or(&header->sleepers, SOUND_SLEEP);
    return (bell_t){&header->bell, atomic_load(&header->bell)};
}

bell_t node_announce_following(node_t *node, int leader)
{
    bell_t bell = {&node->header->leads[leader % NODE_LEADS], 1};
    node->sleepers++;
    atomic_store(bell.word, bell.value);
    return bell;
}

void node_sleep(bell_t bell, long nanoseconds)
{
    struct timespec limit = {0, nanoseconds};
    syscall(SYS_futex, bell.word, FUTEX_WAIT, bell.value, &limit, NULL, 0);
}

void node_withdraw_sleep(node_t *node, bell_t bell)
{
    if (bell.word == &node->header->bell)
        atomic_fetch_sub(&node->header->sleepers, 1);
    node->sleepers--;
}

static void wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void node_wake(node_t *node)
{
    if ((atomic_fetch_add(&node->header->sleepers, 0) & ~SOUND_SLEEP) == 0)
        return;
    atomic_fetch_add(&node->header->bell, 1);
    wake_all(&node->header->bell);
}

void node_wake_followers(node_t *node)
{
    _Atomic uint32_t *word = &node->header->leads[node->rank % NODE_LEADS];
    atomic_store(word, 0);
    wake_all(word);
}
