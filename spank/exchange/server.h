/* The side of the exchange that listens: srun, or rank 0 under ddp-run. */
#ifndef DDP_SERVER_H
#define DDP_SERVER_H

#include "spank/step/attendance.h"
#include "spank/step/roster.h"

struct server;

struct server_config {
    int listener;
    const struct ticket *ticket;
    struct roster *roster;
    FILE *log;
    const char
        *to_check; /* about a node that never reported, when the step has ended: "that ..." */
    const char *slow_cure; /* the same at the timeout, as a sentence */
    /* Names the step's nodes, in case none of them reports. May be NULL. */
    void (*name_nodes)(char *names, size_t size);
    struct attendance *attendance; /* NULL where nodes do not greet */
};

/* The timeout starts now. Borrows all that the config points to. NULL on failure. */
struct server *server_create(const struct server_config *config, struct problem *problem);
void server_destroy(struct server *server);

/* Waits up to `wait` milliseconds (-1: no limit) and serves what arrives. A verdict reached in
 * one call goes out in the next. Returns false once the listener has been shut down. */
bool server_step(struct server *server, int wait);

/* How many requests have been given the verdict. */
uint32_t server_told(const struct server *server);

/* For a step that something else has ended: names the nodes that have not reported, unless there
 * is a verdict. */
void server_abandon(struct server *server);

#endif
