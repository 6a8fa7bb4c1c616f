/* What ddp-ray was told: by its options, and by the variables of --ddp. */
#ifndef DDP_RAY_SETUP_H
#define DDP_RAY_SETUP_H

#include "spank/run/ray/grant.h"

enum { OWN_FLAGS_MOST = 32 };

/* Offsets from MASTER_PORT. */
enum { PORT_GCS = 0, PORT_ROLL = 1, PORT_DASHBOARD = 2, PORT_CLIENTS = 3 };

struct setup {
    uint32_t timeout; /* seconds */
    int64_t deadline;
    char *const *driver;
    const char *own_flags[OWN_FLAGS_MOST + 1]; /* the user's, for this node's `ray start` */

    uint32_t node_rank, nodes, port;
    char node[NODE_NAME_SIZE], secret[TOKEN_SIZE];
    char address[INET6_ADDRSTRLEN], head[INET6_ADDRSTRLEN];
    char gcs[INET6_ADDRSTRLEN + 8]; /* HOST:PORT */
    char ray[PATH_MAX];             /* the program */
    struct grant grant;
};

/* These fill the second part: the node's place in the step, and then its `ray` and its grant. */
bool setup_read_place(struct setup *setup, struct problem *problem);
bool setup_read_node(struct setup *setup, struct problem *problem);

/* Makes this process's environment the one for Ray and the driver. */
bool setup_environment(const struct setup *setup, struct problem *problem);

#endif
