/* The set-up allgather: records go up the tree, and the whole table comes down. */
#include "libcoll/control/state.h"

#include <errno.h>
#include <stdlib.h>

static void deliver(control_t *control, const void *table)
{
    gather_t *gather = &control->gather;
    size_t bytes = gather->bytes * (size_t)control->tree.size;
    loop_tell(control, FIRST_CHILD, NULL, MESSAGE_TABLE, table, bytes);
    memmove(gather->all, table, bytes);
    gather->completed++;
    pthread_cond_broadcast(&control->changed);
}

/* The caller's table serves to put the subtree's records together. */
static void pass_up(control_t *control)
{
    gather_t *gather = &control->gather;
    const tree_t *tree = &control->tree;
    neighbour_t *parent = &control->neighbours[PARENT];
    bool ready = gather->mine && (tree->parent < 0 || parent->joined);
    for (int i = FIRST_CHILD; i < control->neighbour_count; i++)
        ready &= control->neighbours[i].gathered != NULL;
    if (!ready)
        return;
    char *table = gather->all, *subtree = table + (size_t)tree->rank * gather->bytes;
    memmove(subtree, gather->mine, gather->bytes);
    gather->mine = NULL;
    for (int i = FIRST_CHILD; i < control->neighbour_count; i++) {
        neighbour_t *child = &control->neighbours[i];
        if (child->gathered_bytes != (size_t)child->ranks * gather->bytes) {
            verdict_lost_neighbour(control, child, EPROTO);
            return;
        }
        memcpy(table + (size_t)child->rank * gather->bytes, child->gathered, child->gathered_bytes);
        free(child->gathered);
        child->gathered = NULL;
    }
    if (tree->parent < 0)
        deliver(control, table);
    channel_send(&parent->channel, MESSAGE_GATHER, subtree,
                 (size_t)(tree->end - tree->rank) * gather->bytes);
    if (parent->channel.queued || parent->channel.error)
        loop_wake(control);
}

void gather_receive(control_t *control, neighbour_t *from, const frame_t *frame)
{
    const gather_t *gather = &control->gather;
    if (frame->type == MESSAGE_GATHER) {
        free(from->gathered);
        from->gathered = channel_take(&from->channel);
        from->gathered_bytes = frame->size;
        pass_up(control);
    } else if (gather->all && gather->completed < gather->entered &&
               frame->size == gather->bytes * (size_t)control->tree.size) {
        deliver(control, frame->body);
    } else {
        from->channel.error = EPROTO;
    }
}

/* Gives up the lock until something changes, or for a moment. */
void gather_sleep(control_t *control)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += 100000000;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_clockwait(&control->changed, &control_lock, CLOCK_MONOTONIC, &until);
}

coll_status_t gather_wait(control_t *control, control_t *parent, const void *mine, size_t bytes,
                          void *all)
{
    gather_t *gather = &control->gather;
    double since = gather->entered ? clock_seconds() : control->started_at;
    *gather = (gather_t){gather->entered + 1, gather->completed, mine, all, bytes};
    while (!control->status) {
        pass_up(control);
        if (gather->completed == gather->entered)
            break;
        waiter_in_setup(control, gather->entered, since);
        if (parent && parent->status)
            verdict_give(control, &parent->verdict, NULL);
        else
            gather_sleep(control);
    }
    gather->mine = gather->all = NULL;
    control->waiter.wait = WAIT_NONE;
    if (gather->completed == gather->entered)
        return COLL_OK;
    return error_set((coll_status_t)control->status, "%s", control->verdict.text);
}

coll_status_t control_allgather(control_t *control, const void *mine, size_t bytes, void *all)
{
    pthread_mutex_lock(&control_lock);
    coll_status_t status = gather_wait(control, NULL, mine, bytes, all);
    pthread_mutex_unlock(&control_lock);
    return status;
}
