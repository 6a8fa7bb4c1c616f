#include "libcoll/transport/heap.h"

#include "libcoll/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first page of a region. Freeing is local, so this is how ranks learn when to unmap. */
typedef struct {
    _Atomic int freed, unmapped;
} census_t;

struct region {
    region_t *next;
    uint64_t offset;
    char *base;
    size_t bytes;
    size_t own_start, own_bytes; /* no bytes once freed */
    size_t detached_bytes;       /* from own_start on, which are the caller's to unmap */
};

static void punch(const node_t *node, uint64_t offset, size_t bytes)
{
    if (node->size > 1 && bytes)
        arena_punch(node->arena, offset, bytes);
}

static bool reserve(const node_t *node, uint64_t offset, size_t bytes)
{
    if (node->size > 1 && !arena_may_reach(offset + bytes))
        return false;
    /* In pieces, because a signal undoes the whole call. */
    for (size_t done = 0; node->size > 1 && done < bytes;) {
        size_t piece = min_size(bytes - done, 2 * MIB);
        if (fallocate(node->arena->file, 0, (off_t)(offset + done), (off_t)piece) == 0)
            done += piece;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static void unmap(const node_t *node, region_t *region)
{
    if (atomic_fetch_add(&((census_t *)region->base)->unmapped, 1) == node->size - 1)
        punch(node, region->offset, region->bytes);
    size_t rest = region->own_start + region->detached_bytes;
    munmap(region->base, region->own_start);
    if (rest < region->bytes)
        munmap(region->base + rest, region->bytes - rest);
    free(region);
}

static void unmap_unused(heap_t *heap, const node_t *node)
{
    for (region_t **entry = &heap->regions; *entry;) {
        region_t *region = *entry;
        if (atomic_load(&((census_t *)region->base)->freed) < node->size) {
            entry = &region->next;
            continue;
        }
        *entry = region->next;
        unmap(node, region);
    }
}

static void give_up_part(const node_t *node, region_t *region)
{
    punch(node, region->offset + region->own_start, region->own_bytes);
    region->own_bytes = 0;
    atomic_fetch_add(&((census_t *)region->base)->freed, 1);
}

static size_t physical_bytes(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
}

/* False if the node has less memory than that. */
static bool lay_out(const node_t *node, const uint64_t *sizes, region_t *region)
{
    size_t page = (size_t)getpagesize(), physical = physical_bytes();
    region->bytes = page;
    for (int r = 0; r < node->size; r++) {
        if (sizes[r] > physical || region->bytes + sizes[r] > physical)
            return false;
        if (r == node->rank) {
            region->own_start = region->bytes;
            region->own_bytes = round_up(sizes[r], page);
        }
        region->bytes += round_up(sizes[r], page);
    }
    return true;
}

uint64_t heap_reserve(const node_t *node, const uint64_t *sizes)
{
    region_t region;
    return node->size > 1 && node->rank == 0 && lay_out(node, sizes, &region)
               ? arena_reserve(node->arena, region.bytes)
               : 0;
}

static char *map(const node_t *node, const region_t *region)
{
    if (node->size > 1)
        return arena_map(node->arena, region->offset, region->bytes);
    char *base =
        mmap(NULL, region->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return base == MAP_FAILED ? NULL : base;
}

coll_status_t heap_allocate(heap_t *heap, const node_t *node, uint64_t offset,
                            const uint64_t *sizes, void **pointer)
{
    unmap_unused(heap, node);
    region_t region = {heap->regions, .offset = offset};
    if (!lay_out(node, sizes, &region))
        return error_set(COLL_ERR_RESOURCE,
                         "the ranks of this node ask for more than its %zu MiB of memory",
                         physical_bytes() / MIB);
    region_t *kept = malloc(sizeof *kept);
    if (kept && reserve(node, offset, (size_t)getpagesize()) &&
        reserve(node, offset + region.own_start, region.own_bytes))
        region.base = map(node, &region);
    if (!kept || !region.base) {
        error_record("cannot allocate %zu bytes of shared memory: %m%s", region.own_bytes,
                     errno == EFBIG ? "; raise ulimit -f" : "");
        punch(node, region.offset + region.own_start, region.own_bytes);
        free(kept);
        return COLL_ERR_RESOURCE;
    }
    if (node->size > 1 && region.own_bytes >= HUGE_PAGE_BYTES)
        arena_prefer_huge_pages(region.base + region.own_start, region.own_bytes);
    *kept = region;
    heap->regions = kept;
    *pointer = region.own_bytes ? region.base + region.own_start : NULL;
    if (!*pointer)
        give_up_part(node, kept);
    return COLL_OK;
}

/* Not with mremap, whose hook in UCX drops the new address. A lone rank's part is private. */
static bool make_private(const node_t *node, const region_t *region)
{
    if (node->size == 1)
        return true;
    char *part = region->base + region->own_start;
    if (mmap(part, region->own_bytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        return false;
    for (size_t done = 0; done < region->own_bytes;) {
        ssize_t got = pread(node->arena->file, part + done, region->own_bytes - done,
                            (off_t)(region->offset + region->own_start + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

coll_status_t heap_release(heap_t *heap, const node_t *node, void *pointer, bool detach)
{
    region_t *region = heap->regions;
    while (region && !(region->own_bytes && pointer == region->base + region->own_start))
        region = region->next;
    if (!region)
        return error_set(COLL_ERR_ARGUMENT,
                         "coll_mem_%s was given memory that is not, or no longer, from "
                         "coll_mem_alloc on this communicator",
                         detach ? "detach" : "free");
    if (detach && !make_private(node, region))
        return error_set(COLL_ERR_RESOURCE, "coll_mem_detach cannot copy %zu bytes: %m",
                         region->own_bytes);
    region->detached_bytes = detach ? region->own_bytes : 0;
    give_up_part(node, region);
    unmap_unused(heap, node);
    return COLL_OK;
}

void heap_destroy(heap_t *heap, const node_t *node)
{
    while (heap->regions) {
        region_t *region = heap->regions;
        heap->regions = region->next;
        unmap(node, region);
    }
}

uint64_t heap_offset(const heap_t *heap, const void *pointer, size_t bytes)
{
    for (const region_t *region = heap->regions; region; region = region->next) {
        uintptr_t at = (uintptr_t)pointer - (uintptr_t)region->base - region->own_start;
        if (at < region->own_bytes && bytes <= region->own_bytes - at)
            return region->offset + region->own_start + at;
    }
    return HEAP_NOWHERE;
}

char *heap_pointer(const heap_t *heap, uint64_t offset)
{
    for (const region_t *region = heap->regions; region; region = region->next)
        if (offset - region->offset < region->bytes)
            return region->base + (offset - region->offset);
    return NULL;
}
