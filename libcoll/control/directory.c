#include "libcoll/control/directory.h"

#include <stdlib.h>

static void store(directory_t *directory, entry_t *entry, size_t bytes)
{
    listing_t *listing = &directory->listings[entry->rank];
    if (listing->entry) {
        free(entry);
        return;
    }
    listing->bytes = (uint32_t)bytes;
    listing->entry = entry;
    for (int i = 0; i < directory->neighbours->count; i++)
        if (listing->wanted_by >> i & 1)
            neighbours_send(directory->neighbours, i, MESSAGE_ENTRY, entry, bytes);
}

bool directory_publish(directory_t *directory, const void *address, size_t bytes)
{
    entry_t *entry = malloc(sizeof *entry + bytes);
    if (!entry)
        return false;
    *entry = (entry_t){.rank = (uint32_t)directory->tree->rank};
    memcpy(entry->value, address, bytes);
    store(directory, entry, sizeof *entry + bytes);
    return true;
}

void directory_request(directory_t *directory, int rank)
{
    listing_t *listing = &directory->listings[rank];
    if (listing->requested || listing->entry)
        return;
    listing->requested = true;
    if (rank != directory->tree->rank)
        neighbours_send(directory->neighbours, FIRST_CHILD + tree_route(directory->tree, rank),
                        MESSAGE_WANT, &(uint32_t){(uint32_t)rank}, sizeof(uint32_t));
}

void directory_receive(directory_t *directory, neighbour_t *from, const frame_t *frame)
{
    if (frame->type == MESSAGE_ENTRY) {
        store(directory, channel_take(&from->channel), frame->size);
        return;
    }
    uint32_t rank = *(const uint32_t *)frame->body;
    listing_t *listing = &directory->listings[rank];
    if (listing->entry)
        channel_send(&from->channel, MESSAGE_ENTRY, listing->entry, listing->bytes);
    listing->wanted_by |= 1U << (from - directory->neighbours->at);
    directory_request(directory, (int)rank);
}

void directory_free(directory_t *directory)
{
    for (int rank = 0; directory->listings && rank < directory->tree->size; rank++)
        free(directory->listings[rank].entry);
    free(directory->listings);
}
