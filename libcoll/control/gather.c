#include "libcoll/control/gather.h"

#include <errno.h>
#include <stdlib.h>

static void deliver(gather_t *gather, const void *table)
{
    size_t bytes = gather->bytes * (size_t)gather->tree->size;
    neighbours_tell(gather->neighbours, FIRST_CHILD, NULL, MESSAGE_TABLE, table, bytes);
    memmove(gather->all, table, bytes);
    gather->completed++;
}

void gather_enter(gather_t *gather, const void *mine, size_t bytes, void *all)
{
    gather->entered++;
    gather->mine = mine;
    gather->bytes = bytes;
    gather->all = all;
}

void gather_leave(gather_t *gather)
{
    gather->mine = gather->all = NULL;
}

/* The caller's table serves to put the subtree's records together. */
void gather_advance(gather_t *gather)
{
    const tree_t *tree = gather->tree;
    neighbours_t *neighbours = gather->neighbours;
    bool ready = tree->parent < 0 || neighbours->at[PARENT].joined;
    for (int i = FIRST_CHILD; i < neighbours->count; i++)
        ready &= gather->children[i].records != NULL;
    if (!ready || !gather->mine)
        return;
    char *table = gather->all, *subtree = table + (size_t)tree->rank * gather->bytes;
    memmove(subtree, gather->mine, gather->bytes);
    gather->mine = NULL;
    for (int i = FIRST_CHILD; i < neighbours->count; i++) {
        neighbour_t *child = &neighbours->at[i];
        if (gather->children[i].bytes != (size_t)child->ranks * gather->bytes) {
            child->channel.error = EPROTO;
            neighbours_wake(neighbours);
            return;
        }
        memcpy(table + (size_t)child->rank * gather->bytes, gather->children[i].records,
               gather->children[i].bytes);
        free(gather->children[i].records);
        gather->children[i].records = NULL;
    }
    if (tree->parent < 0)
        deliver(gather, table);
    neighbours_send(neighbours, PARENT, MESSAGE_GATHER, subtree,
                    (size_t)(tree->end - tree->rank) * gather->bytes);
}

void gather_receive(gather_t *gather, neighbour_t *from, const frame_t *frame)
{
    if (frame->type == MESSAGE_GATHER) {
        ptrdiff_t i = from - gather->neighbours->at;
        free(gather->children[i].records);
        gather->children[i].records = channel_take(&from->channel);
        gather->children[i].bytes = frame->size;
        gather_advance(gather);
    } else if (gather->all && gather->completed < gather->entered &&
               frame->size == gather->bytes * (size_t)gather->tree->size) {
        deliver(gather, frame->body);
    } else {
        from->channel.error = EPROTO;
    }
}

void gather_free(gather_t *gather)
{
    for (int i = 0; i < NEIGHBOURS; i++)
        free(gather->children[i].records);
}
