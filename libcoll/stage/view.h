/* One slice of a call's buffers, as a stage sees it. Pure. */
#ifndef COLL_STAGE_VIEW_H
#define COLL_STAGE_VIEW_H

#include "libcoll/select/select.h"

/* Blocks of uneven length, in elements, by rank. */
typedef struct {
    const size_t *counts;
    const size_t *offsets; /* NULL where the buffer holds only this rank's block */
} blocks_t;

typedef struct {
    blocks_t input, output;
    char *front; /* if set, this rank's block of the output moves there in the end */
} uneven_t;

typedef struct {
    const signature_t *signature;
    const char *send;
    char *recv;
    const uneven_t *uneven; /* NULL unless counts differ by rank */
} buffers_t;

typedef struct {
    char *data;
    size_t stride; /* bytes between blocks; 0 where there is only one */
    size_t element;
    const blocks_t *blocks; /* if set, these replace the stride */
    bool partial;
} area_t;

typedef struct {
    area_t areas[PLACES];
    size_t first;        /* where the slice begins, in each uneven block */
    size_t block, total; /* elements; the last blocks may be short or empty */
} view_t;

/*
 * The elements from `first` on, at most `most` of them. With a count per rank, that is a chunk of
 * every block. Otherwise the stage cuts it up. `scratch` and `carry` are the lane's own.
 */
void view_slice(view_t *view, const buffers_t *buffers, const stage_t *stage, size_t first,
                size_t most, char *scratch, char *carry);

static inline char *view_at(const view_t *view, place_t place, int block, size_t element)
{
    const area_t *area = &view->areas[place];
    /* An unused buffer may be NULL, on which even adding 0 is undefined. */
    if (!area->data)
        return NULL;
    if (area->blocks)
        return area->data + ((area->blocks->offsets ? area->blocks->offsets[block] : 0) +
                             view->first + element) *
                                area->element;
    return area->data + (size_t)block * area->stride + element * area->element;
}

/* Of `count` even blocks from `first` on. */
static inline size_t view_elements(const view_t *view, int first, int count)
{
    return min_size((size_t)(first + count) * view->block, view->total) -
           min_size((size_t)first * view->block, view->total);
}

/* The elements of one block, even or not. */
static inline size_t view_length(const view_t *view, place_t place, int block)
{
    const blocks_t *blocks = view->areas[place].blocks;
    if (!blocks)
        return view_elements(view, block, 1);
    size_t count = blocks->counts[block];
    return min_size(count - min_size(count, view->first), view->block);
}

#endif
