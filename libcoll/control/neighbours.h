/* This rank's parent and children in the control tree, and the channels to them. */
#ifndef COLL_CONTROL_NEIGHBOURS_H
#define COLL_CONTROL_NEIGHBOURS_H

#include "libcoll/control/message.h"
#include "libcoll/control/tree.h"

enum { PARENT, FIRST_CHILD, NEIGHBOURS = FIRST_CHILD + TREE_FANOUT };

typedef struct {
    channel_t channel;
    int rank;
    int ranks;       /* in a child's subtree; 0 for the parent */
    bool joined;     /* the channel is or has been open */
    bool leaving;    /* a child's subtree has said goodbye */
    double asked_at; /* when it was sent something that it has not answered yet, or 0 */
    bool stale;      /* that was an earlier roll call */
    verdict_t *last_words;
    double last_words_at;
} neighbour_t;

typedef struct {
    neighbour_t at[NEIGHBOURS];
    int count;
    int wake_fd; /* of the thread that serves the channels */
} neighbours_t;

void neighbours_place(neighbours_t *neighbours, const tree_t *tree);
void neighbours_wake(const neighbours_t *neighbours);
void neighbours_send(neighbours_t *neighbours, int index, message_t type, const void *body,
                     size_t size);

/* Sends to the neighbours from `first` on. `except` may be NULL. */
void neighbours_tell(neighbours_t *neighbours, int first, const neighbour_t *except, message_t type,
                     const void *body, size_t size);

/* Blocks for a moment, to deliver what is queued. */
void neighbours_flush(neighbours_t *neighbours);
void neighbours_close(neighbours_t *neighbours);

#endif
