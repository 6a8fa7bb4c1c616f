#include "libcoll/transport/node.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HEADER_BYTES (4 * KIB)

/* sysconf gives the sum of all last-level caches on some processors, and nothing on others. */
static size_t cache_bytes(int level, size_t typical)
{
    char path[64];
    /* The first level has two entries. */
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", level);
    FILE *file = fopen(path, "re");
    if (!file)
        return typical;
    size_t kib;
    bool known = fscanf(file, "%zuK", &kib) == 1 && kib > 0;
    fclose(file);
    return known ? kib * KIB : typical;
}

size_t node_slot_bytes(size_t test_chunk)
{
    if (test_chunk)
        return test_chunk / CACHE_LINE * CACHE_LINE;
    /* A slot in each lane takes half of L2, and the user's data the rest. */
    size_t bytes = cache_bytes(2, MIB) / 2 / LANES;
    return round_up(min_size(max_size(bytes, 32 * KIB), 128 * KIB), 4 * KIB);
}

/* A slot holds at least one element for every rank. */
static size_t widened(size_t slot_bytes, int capacity)
{
    return max_size(slot_bytes, round_up((size_t)capacity * sizeof(double), CACHE_LINE));
}

size_t node_file_bytes(int capacity, size_t slot_bytes)
{
    size_t slots = (size_t)capacity * 2 * LANES,
           each = sizeof(slot_t) + widened(slot_bytes, capacity);
    return round_up(HEADER_BYTES + slots * each, (size_t)getpagesize());
}

bool node_file_may_reach(uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool node_map(node_t *node, int file, int capacity, size_t slot_bytes)
{
    size_t bytes = node_file_bytes(capacity, slot_bytes);
    int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
    if (memory == MAP_FAILED) {
        if (file >= 0)
            close(file);
        return false;
    }
    madvise(memory, bytes, MADV_DONTFORK);
    *node = (node_t){
        .file = file,
        .size = 1,
        .slot_bytes = widened(slot_bytes, capacity),
        .cache_share =
            max_size(cache_bytes(3, 16 * MIB) / (size_t)capacity, 2 * cache_bytes(2, MIB)),
        .mapped_bytes = bytes,
        .header = (node_header_t *)memory,
        .slots = memory + HEADER_BYTES,
    };
    return true;
}

void node_unmap(node_t *node)
{
    if (!node->header)
        return;
    munmap(node->header, node->mapped_bytes);
    if (node->file >= 0)
        close(node->file);
    node->header = NULL;
}

void node_tell_binding(node_t *node)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (int cpu = 0; cpu < NODE_CPU_HINTS; cpu++)
        if (!known || CPU_ISSET(cpu, &allowed))
            atomic_fetch_or(&node->header->allowed_cpus[cpu / 64], UINT64_C(1) << cpu % 64);
}

bool node_is_crowded(const node_t *node)
{
    int cpus = 0;
    for (int word = 0; word < NODE_CPU_HINTS / 64; word++)
        cpus += __builtin_popcountll(atomic_load(&node->header->allowed_cpus[word]));
    return node->size > cpus;
}

uint32_t node_announce_sleep(node_t *node)
{
    atomic_fetch_add(&node->header->sleepers, 1);
    return atomic_load(&node->header->bell);
}

void node_sleep(node_t *node, uint32_t bell, long nanoseconds)
{
    struct timespec limit = {0, nanoseconds};
    syscall(SYS_futex, &node->header->bell, FUTEX_WAIT, bell, &limit, NULL, 0);
}

void node_withdraw_sleep(node_t *node)
{
    atomic_fetch_sub(&node->header->sleepers, 1);
}

void node_wake(node_t *node)
{
    atomic_fetch_add(&node->header->bell, 1);
    syscall(SYS_futex, &node->header->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
