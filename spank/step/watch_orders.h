/* All that ddp-watch is told when it starts. No I/O here. */
#ifndef DDP_WATCH_ORDERS_H
#define DDP_WATCH_ORDERS_H

#include "spank/step/message.h"
#include "spank/step/site.h"

/* Not an argument, since ps would show the token. */
#define ORDERS_VARIABLE "DDP_WATCH_ORDERS"

/* ddp-retry's `struct retry_contact`, for the step that it starts. */
#define RETRY_VARIABLE "SLURM_DDP_RETRY"

/* Where ddp-retry listens for the outcome, on srun's host. */
struct retry_contact {
    uint32_t port; /* 0: there is none */
    char token[TOKEN_SIZE];
};

/* Seconds. A cut-off task that fences is dead before its hub calls the node lost. */
enum { FENCE_AFTER = 12, LOST_AFTER = 20 };

/* Who ends a step in which a task has failed. */
enum on_failure {
    ON_FAILURE_END,   /* we do */
    ON_FAILURE_LEAVE, /* Slurm, if the user asked it to */
    ON_FAILURE_GO_ON, /* nobody: the tasks are on their own */
};

struct watch_orders {
    char token[TOKEN_SIZE];
    struct watch_terms terms;
    struct retry_contact retry;
    char srun_host[INET6_ADDRSTRLEN];

    /* For a hub: descriptors that it inherits. Under ddp-run, rank 0's watcher starts the hub. */
    uint32_t listener, lifeline; /* 0: none */
    uint32_t on_failure;

    /* For a watcher: */
    char hub_host[INET6_ADDRSTRLEN];
    uint32_t program;    /* its child */
    uint32_t fault_pipe; /* to slurmstepd; 0: none */
    uint32_t task, tasks;
    char node[NODE_NAME_SIZE], step[24];
    bool is_first_on_node;
    bool is_deputy; /* speaks up if the hub's node falls silent */
};

/* All but the port. */
void watch_terms_fill(struct watch_terms *terms, const struct options *options,
                      const struct site *site, const struct retry_contact *retry);

/* What every watcher needs. Clears the rest. */
void watch_orders_fill(struct watch_orders *orders, const struct ticket *ticket,
                       const char *hub_host, const struct report *task);

/* Each writer fills a `line` of LINE_SIZE. */
void watch_orders_write(const struct watch_orders *orders, char *line);
void retry_contact_write(const struct retry_contact *contact, char *line);

/* NULL is no line. */
bool watch_orders_read(const char *line, struct watch_orders *orders);
bool retry_contact_read(const char *line, struct retry_contact *contact);

/* The wait, in milliseconds, at which something is due. 0 if ranks are not to be sampled. */
uint32_t watch_orders_threshold(const struct watch_orders *orders);

#endif
