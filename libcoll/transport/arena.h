/*
 * Memory that a world's ranks on one node share: a nameless, sparse file. Each communicator's slots
 * and each coll_mem_alloc take a region of it. Offsets are never reused; freed parts become holes.
 */
#ifndef COLL_TRANSPORT_ARENA_H
#define COLL_TRANSPORT_ARENA_H

#include "libcoll/base/util.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { ARENA_CPUS = 1024 };
#define HUGE_PAGE_BYTES (2 * MIB)

typedef struct {
    _Atomic uint64_t used;                          /* bytes after the first page */
    _Atomic uint64_t allowed_cpus[ARENA_CPUS / 64]; /* the union of the ranks' bindings */
} arena_header_t;

/* All zeros is the arena of a rank that is alone. */
typedef struct {
    arena_header_t *header;
    int file;
    size_t slot_bytes;
    size_t cache_share; /* bytes of the caches that a rank's buffers can count on */
} arena_t;

/* The slot size that suits this processor. The node's lowest rank decides for all. */
size_t arena_slot_bytes(size_t test_chunk);
size_t arena_cache_share(int ranks);

/* False, with errno set, past `ulimit -f`: growing the file that far would end the process. */
bool arena_may_reach(uint64_t bytes);

/* Takes over `file`, also on failure. It is one page long. */
bool arena_open(arena_t *arena, int file);
void arena_close(arena_t *arena);

/* The offset of a new region, which is never 0. It costs nothing until it is used. */
uint64_t arena_reserve(const arena_t *arena, size_t bytes);

/* Maps a region, growing the file if need be. NULL, with errno set, on failure. */
void *arena_map(const arena_t *arena, uint64_t offset, size_t bytes);

/* For the whole huge pages in a mapped part that has its memory. Failure costs only speed. */
void arena_prefer_huge_pages(char *memory, size_t bytes);

/* Gives the memory back. It reads as zeros afterwards. */
void arena_punch(const arena_t *arena, uint64_t offset, size_t bytes);

/* Once every local rank has told its binding, all get the same answer: do they outnumber the CPUs?
 */
void arena_tell_binding(const arena_t *arena);
bool arena_is_crowded(const arena_t *arena, int ranks);

#endif
