/* Ray on this node: what the head and the workers have in common. */
#ifndef DDP_RAY_NODE_H
#define DDP_RAY_NODE_H

#include "spank/run/ray/family.h"
#include "spank/run/ray/folder.h"
#include "spank/run/ray/setup.h"

/* After a worker's greeting. The first is followed by the folder. */
#define WORD_START "start "
#define WORD_JOINED "joined"
#define WORD_STOP "stop"
#define WORD_FAILED "failed" /* the same, and the head's status is not 0 */

enum {
    NODE_TICK = 100,
    /* Who waits for another does so this much longer, so that the one at fault fails first. */
    NODE_GRACE = 10 * 1000,
    NODE_GOES_ON = -1, /* in place of an exit code */
};

struct node {
    const struct setup *setup;
    struct family family;
    struct folder folder;
    int output; /* what Ray's latest command has written */
    uint32_t starts;
};

/* These start a command, whose end shows in the family. `ray start` ends once the cluster has
 * registered the node. */
bool node_ask_version(struct node *node, struct problem *problem);
bool node_start_ray(struct node *node, struct problem *problem);

/* After the first: whether that release can keep other users out. */
bool node_check_version(const struct node *node, struct problem *problem);

/* While Ray starts: NODE_GOES_ON, or else the exit code, after saying why. */
int node_check_start(struct node *node);

/* Says that a daemon has died, unless the step is being ended. Returns the exit code. */
int node_mourn(struct node *node);

/* Prints an error of this node's, and returns the exit code. */
int node_fail(const struct node *node, const char *format, ...) PRINTF_LIKE(2);

/* Ends its processes, and removes its folder. */
void node_clear(struct node *node);

/* The roles. Each clears the node, and returns the exit code. */
int head_run(struct node *node);
int worker_run(struct node *node);

#endif
