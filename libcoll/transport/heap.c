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
};

static void punch(const node_t *node, uint64_t offset, size_t bytes)
{
    if (node->file >= 0)
        fallocate(node->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                  (off_t)bytes);
}

static bool reserve(const node_t *node, uint64_t offset, size_t bytes)
{
    if (node->file >= 0 && !node_file_may_reach(offset + bytes))
        return false;
    /* In pieces, because a signal undoes the whole call. */
    for (size_t done = 0; node->file >= 0 && done < bytes;) {
        size_t piece = min_size(bytes - done, 2 * MIB);
        if (fallocate(node->file, 0, (off_t)(offset + done), (off_t)piece) == 0)
            done += piece;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static void unmap_unused(heap_t *heap, const node_t *node)
{
    for (region_t **entry = &heap->regions; *entry;) {
        region_t *region = *entry;
        census_t *census = (census_t *)region->base;
        if (atomic_load(&census->freed) < node->size) {
            entry = &region->next;
            continue;
        }
        if (atomic_fetch_add(&census->unmapped, 1) == node->size - 1)
            punch(node, region->offset, region->bytes);
        munmap(region->base, region->bytes);
        *entry = region->next;
        free(region);
    }
}

static void give_up_part(const node_t *node, region_t *region)
{
    punch(node, region->offset + region->own_start, region->own_bytes);
    region->own_bytes = 0;
    atomic_fetch_add(&((census_t *)region->base)->freed, 1);
}

coll_status_t heap_allocate(heap_t *heap, const node_t *node, const uint64_t *sizes, void **pointer)
{
    unmap_unused(heap, node);
    size_t page = (size_t)getpagesize(), physical = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    region_t region = {heap->regions, node->mapped_bytes + heap->used, .bytes = page};
    for (int r = 0; r < node->size; r++) {
        if (sizes[r] > physical || region.bytes + sizes[r] > physical)
            return error_set(COLL_ERR_RESOURCE,
                             "the ranks of this node ask for more than its %zu MiB of memory",
                             physical / MIB);
        if (r == node->rank) {
            region.own_start = region.bytes;
            region.own_bytes = round_up(sizes[r], page);
        }
        region.bytes += round_up(sizes[r], page);
    }
    heap->used += region.bytes;

    int flags = node->file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    region_t *kept = malloc(sizeof *kept);
    region.base = MAP_FAILED;
    if (kept && reserve(node, region.offset, page) &&
        reserve(node, region.offset + region.own_start, region.own_bytes))
        region.base = mmap(NULL, region.bytes, PROT_READ | PROT_WRITE, flags, node->file,
                           (off_t)region.offset);
    if (!kept || region.base == MAP_FAILED) {
        error_record("cannot allocate %zu bytes of shared memory: %m%s", region.own_bytes,
                     errno == EFBIG ? "; raise ulimit -f" : "");
        punch(node, region.offset + region.own_start, region.own_bytes);
        free(kept);
        return COLL_ERR_RESOURCE;
    }
    *kept = region;
    heap->regions = kept;
    *pointer = region.own_bytes ? region.base + region.own_start : NULL;
    if (!*pointer)
        give_up_part(node, kept);
    return COLL_OK;
}

bool heap_free(heap_t *heap, const node_t *node, void *pointer)
{
    for (region_t *region = heap->regions; region; region = region->next) {
        if (region->own_bytes && pointer == region->base + region->own_start) {
            give_up_part(node, region);
            unmap_unused(heap, node);
            return true;
        }
    }
    return false;
}

void heap_destroy(heap_t *heap)
{
    while (heap->regions) {
        region_t *region = heap->regions;
        heap->regions = region->next;
        munmap(region->base, region->bytes);
        free(region);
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
