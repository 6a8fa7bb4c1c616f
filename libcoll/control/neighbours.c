#include "libcoll/control/neighbours.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const double FLUSH_SECONDS = 0.5;

void neighbours_place(neighbours_t *neighbours, const tree_t *tree)
{
    neighbours->count = FIRST_CHILD + tree->children;
    neighbours->at[PARENT].rank = tree->parent;
    for (int i = 0; i < tree->children; i++) {
        neighbour_t *child = &neighbours->at[FIRST_CHILD + i];
        child->rank = tree_child(tree, i);
        child->ranks = tree_child(tree, i + 1) - child->rank;
    }
}

void neighbours_wake(const neighbours_t *neighbours)
{
    eventfd_write(neighbours->wake_fd, 1);
}

void neighbours_send(neighbours_t *neighbours, int index, message_t type, const void *body,
                     size_t size)
{
    channel_t *channel = &neighbours->at[index].channel;
    channel_send(channel, type, body, size);
    if (channel->queued || channel->error)
        neighbours_wake(neighbours);
}

void neighbours_tell(neighbours_t *neighbours, int first, const neighbour_t *except, message_t type,
                     const void *body, size_t size)
{
    for (int i = first; i < neighbours->count; i++)
        if (&neighbours->at[i] != except)
            neighbours_send(neighbours, i, type, body, size);
}

/* Also reads what has come: closing over unread data resets the connection. */
void neighbours_flush(neighbours_t *neighbours)
{
    double until = clock_seconds() + FLUSH_SECONDS;
    for (bool queued = true; queued && clock_seconds() < until;) {
        watch_t watch = {.until = until};
        for (int i = 0; i < neighbours->count; i++) {
            channel_t *channel = &neighbours->at[i].channel;
            for (frame_t frame; channel_receive(channel, &frame);)
                continue;
            if (channel->queued && !channel->error)
                channel_watch(channel, &watch);
        }
        queued = watch.count > 0;
        if (queued)
            watch_sleep(&watch);
    }
}

void neighbours_close(neighbours_t *neighbours)
{
    for (int i = 0; i < neighbours->count; i++) {
        channel_close(&neighbours->at[i].channel);
        free(neighbours->at[i].last_words);
    }
    close(neighbours->wake_fd);
}
