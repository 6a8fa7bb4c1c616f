/*
 * The memory of coll_mem_alloc. Each allocation is a new region of the arena with one part
 * for each local rank, and all of them map it whole. A buffer is known to peers by its file offset.
 */
#ifndef COLL_TRANSPORT_HEAP_H
#define COLL_TRANSPORT_HEAP_H

#include "libcoll/transport/node.h"

#include <coll.h>

#define HEAP_NOWHERE UINT64_MAX

typedef struct region region_t;

typedef struct {
    region_t *regions;
} heap_t;

/* The first local rank gets the region's offset, and the others 0. */
uint64_t heap_reserve(const node_t *node, const uint64_t *sizes);

/*
 * Every local rank calls this with the same `offset` and `sizes`, one for each of them. `*pointer`
 * is this rank's part, or NULL if that is empty.
 */
coll_status_t heap_allocate(heap_t *heap, const node_t *node, uint64_t offset,
                            const uint64_t *sizes, void **pointer);

/* Gives up a part of this rank. With `detach`, a private copy stays in its place. */
coll_status_t heap_release(heap_t *heap, const node_t *node, void *pointer, bool detach);
void heap_destroy(heap_t *heap, const node_t *node);

/* HEAP_NOWHERE unless all `bytes` lie in one part of this rank. */
uint64_t heap_offset(const heap_t *heap, const void *pointer, size_t bytes);

/* NULL if this rank has not mapped that offset. */
char *heap_pointer(const heap_t *heap, uint64_t offset);

#endif
