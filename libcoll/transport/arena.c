#include "libcoll/transport/arena.h"

#include "libcoll/select/cost.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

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

size_t arena_slot_bytes(size_t test_chunk)
{
    if (test_chunk)
        return test_chunk / CACHE_LINE * CACHE_LINE;
    /* A slot in each lane takes half of L2, and the user's data the rest. */
    size_t bytes = cache_bytes(2, MIB) / 2 / LANES;
    return round_up(min_size(max_size(bytes, 32 * KIB), 128 * KIB), 4 * KIB);
}

size_t arena_cache_share(int ranks)
{
    return max_size(cache_bytes(3, 16 * MIB) / (size_t)ranks, 2 * cache_bytes(2, MIB));
}

bool arena_may_reach(uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool arena_open(arena_t *arena, int file)
{
    arena->file = file;
    arena->header = arena_map(arena, 0, (size_t)getpagesize());
    if (!arena->header)
        close(file);
    return arena->header;
}

void arena_close(arena_t *arena)
{
    if (!arena->header)
        return;
    munmap(arena->header, (size_t)getpagesize());
    close(arena->file);
    arena->header = NULL;
}

uint64_t arena_reserve(const arena_t *arena, size_t bytes)
{
    return (uint64_t)getpagesize() + atomic_fetch_add(&arena->header->used, bytes);
}

/* Unlike ftruncate, fallocate cannot undo another rank's growth. */
static bool grow(int file, uint64_t end)
{
    struct stat about;
    if (fstat(file, &about) == 0 && (uint64_t)about.st_size >= end)
        return true;
    return arena_may_reach(end) && TEMP_FAILURE_RETRY(fallocate(file, 0, (off_t)end - 1, 1)) == 0;
}

/* A huge page can be mapped only at an address that is aligned as its offset is. */
static char *find_room(uint64_t offset, size_t bytes)
{
    char *room = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = (offset - (uintptr_t)room) % HUGE_PAGE_BYTES;
    if (before)
        munmap(room, before);
    munmap(room + before + bytes, HUGE_PAGE_BYTES - before);
    return room + before;
}

void *arena_map(const arena_t *arena, uint64_t offset, size_t bytes)
{
    if (!grow(arena->file, offset + bytes))
        return NULL;
    char *room = bytes > HUGE_PAGE_BYTES ? find_room(offset, bytes) : NULL;
    void *memory = mmap(room, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (room ? MAP_FIXED : 0),
                        arena->file, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

/* MADV_COLLAPSE, from Linux 6.1. Unlike MADV_HUGEPAGE it works on memfds under usual settings. */
void arena_prefer_huge_pages(char *memory, size_t bytes)
{
    enum { COLLAPSE = 25 };
    madvise(memory, bytes, COLLAPSE);
}

void arena_punch(const arena_t *arena, uint64_t offset, size_t bytes)
{
    fallocate(arena->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes);
}

void arena_tell_binding(const arena_t *arena)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (int cpu = 0; arena->header && cpu < ARENA_CPUS; cpu++)
        if (!known || CPU_ISSET(cpu, &allowed))
            atomic_fetch_or(&arena->header->allowed_cpus[cpu / 64], UINT64_C(1) << cpu % 64);
}

bool arena_is_crowded(const arena_t *arena, int ranks)
{
    int cpus = 0;
    for (int word = 0; arena->header && word < ARENA_CPUS / 64; word++)
        cpus += __builtin_popcountll(atomic_load(&arena->header->allowed_cpus[word]));
    return arena->header && ranks > cpus;
}
