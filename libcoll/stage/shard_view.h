/*
 * How one pass cuts a slice into shards. With a count per rank, shard s is the blocks of the ranks
 * that carry it, node after node. Otherwise it is one stretch of the slice. Pure.
 */
#ifndef COLL_STAGE_SHARD_VIEW_H
#define COLL_STAGE_SHARD_VIEW_H

#include "libcoll/stage/view.h"

typedef struct {
    view_t slice;     /* all of it */
    int first, count; /* the shards of this pass */
    int own;          /* the one that this rank carries, or NOBODY */
    size_t length;    /* of each, in elements; some may end early, or have gaps */
    size_t block;     /* of each of the algorithm's blocks */
} shards_t;

/* Elements that lie together in a caller's buffer, and then a gap. */
typedef struct {
    char *data;
    size_t count, gap;
} stretch_t;

/* `view` becomes what the algorithm sees of this rank's shard, with its sums from the carry. */
void shards_cut(shards_t *shards, view_t *view, const buffers_t *buffers, const stage_t *stage,
                size_t first, size_t most, int pass, char *scratch, char *carry);

/* The shard's elements from `at` on, as far as they lie together, and at most to `end`. */
stretch_t shards_stretch(const shards_t *shards, const stage_t *stage, place_t place, int shard,
                         size_t at, size_t end);

#endif
