/*
 * Addresses travel only when asked for. Each rank on the way keeps a copy and merges requests, so
 * an address crosses each channel of the tree at most once.
 */
#include "libcoll/control/state.h"

#include <stdlib.h>

static void store(control_t *control, entry_t *entry, size_t bytes)
{
    listing_t *listing = &control->directory[entry->key];
    if (listing->entry) {
        free(entry);
        return;
    }
    listing->bytes = (uint32_t)bytes;
    listing->entry = entry;
    for (int i = 0; i < control->neighbour_count; i++)
        if (listing->wanted_by >> i & 1)
            channel_send(&control->neighbours[i].channel, MESSAGE_ENTRY, entry, bytes);
}

static bool publish(control_t *control, uint32_t key, const void *value, size_t bytes)
{
    entry_t *entry = malloc(sizeof *entry + bytes);
    if (!entry)
        return false;
    *entry = (entry_t){.key = key};
    memcpy(entry->value, value, bytes);
    store(control, entry, sizeof *entry + bytes);
    return true;
}

static void request(control_t *control, uint32_t key)
{
    const tree_t *tree = &control->tree;
    listing_t *listing = &control->directory[key];
    int owner = (int)key % tree->size;
    if (listing->requested || listing->entry)
        return;
    listing->requested = true;
    if (owner != tree->rank)
        channel_send(&control->neighbours[FIRST_CHILD + tree_route(tree, owner)].channel,
                     MESSAGE_WANT, &key, sizeof key);
    else if ((int)key >= tree->size && !publish(control, key, &control->contact, sizeof(contact_t)))
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
}

void directory_receive(control_t *control, neighbour_t *from, const frame_t *frame)
{
    if (frame->type == MESSAGE_ENTRY) {
        store(control, channel_take(&from->channel), frame->size);
        return;
    }
    uint32_t key = *(const uint32_t *)frame->body;
    listing_t *listing = &control->directory[key];
    if (listing->entry)
        channel_send(&from->channel, MESSAGE_ENTRY, listing->entry, listing->bytes);
    listing->wanted_by |= 1U << (from - control->neighbours);
    request(control, key);
}

bool directory_find_contact(control_t *control, int rank, contact_t *contact)
{
    uint32_t key = (uint32_t)(control->tree.size + rank);
    const listing_t *listing = &control->directory[key];
    request(control, key);
    return listing->entry &&
           contact_decode(contact, listing->entry->value, listing->bytes - sizeof(entry_t));
}

void directory_free(control_t *control)
{
    for (int key = 0; control->directory && key < 2 * control->tree.size; key++)
        free(control->directory[key].entry);
    free(control->directory);
}

coll_status_t control_publish(control_t *control, const void *address, size_t bytes)
{
    if (bytes > ADDRESS_BYTES)
        return error_set(COLL_ERR_TRANSPORT,
                         "UCX's address has %zu bytes; choose fewer devices with UCX_NET_DEVICES",
                         bytes);
    pthread_mutex_lock(&control_lock);
    bool published = publish(control, (uint32_t)control->tree.rank, address, bytes);
    pthread_mutex_unlock(&control_lock);
    loop_wake(control);
    return published ? COLL_OK : error_set(COLL_ERR_RESOURCE, "out of memory");
}

const void *control_lookup(control_t *control, int rank)
{
    const listing_t *listing = &control->directory[rank];
    const entry_t *entry = listing->entry;
    if (entry) {
        /* Under the lock, so that a verdict that came with the address has been read too. */
        pthread_mutex_lock(&control_lock);
        bool failed = control->status;
        pthread_mutex_unlock(&control_lock);
        return failed ? NULL : entry->value;
    }
    if (!listing->requested && !control->status) {
        pthread_mutex_lock(&control_lock);
        request(control, (uint32_t)rank);
        pthread_mutex_unlock(&control_lock);
        loop_wake(control);
    }
    return NULL;
}
