/* The set-up allgather: records go up the tree, and the whole table comes down. */
#ifndef COLL_CONTROL_GATHER_H
#define COLL_CONTROL_GATHER_H

#include "libcoll/control/neighbours.h"

typedef struct {
    const tree_t *tree;
    neighbours_t *neighbours;
    uint64_t entered, completed; /* counts of allgathers */
    const void *mine;            /* until it has been passed up */
    void *all;                   /* while the caller waits */
    size_t bytes;
    struct {
        void *records;
        size_t bytes;
    } children[NEIGHBOURS];
} gather_t;

/* `mine` and `all` are in use until gather_leave. It is over when `completed` reaches `entered`. */
void gather_enter(gather_t *gather, const void *mine, size_t bytes, void *all);
void gather_advance(gather_t *gather);
void gather_leave(gather_t *gather);

/* Records of the wrong size are an error on that neighbour's channel. */
void gather_receive(gather_t *gather, neighbour_t *from, const frame_t *frame);
void gather_free(gather_t *gather);

#endif
