/*
 * UCX addresses travel only when asked for. Each rank on the way keeps a copy and merges requests,
 * so an address crosses each channel of the tree at most once.
 */
#ifndef COLL_CONTROL_DIRECTORY_H
#define COLL_CONTROL_DIRECTORY_H

#include "libcoll/control/neighbours.h"

typedef struct {
    entry_t *_Atomic entry;
    uint32_t bytes;
    uint32_t wanted_by; /* a bit for each neighbour */
    _Atomic bool requested;
} listing_t;

typedef struct {
    const tree_t *tree;
    neighbours_t *neighbours;
    listing_t *listings; /* by rank */
} directory_t;

/* False if memory runs out. */
bool directory_publish(directory_t *directory, const void *address, size_t bytes);
void directory_request(directory_t *directory, int rank);
void directory_receive(directory_t *directory, neighbour_t *from, const frame_t *frame);
void directory_free(directory_t *directory);

#endif
