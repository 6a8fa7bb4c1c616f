/* Turns the nodes' reports into one verdict. No sockets and no clock. */
#ifndef DDP_ROSTER_H
#define DDP_ROSTER_H

#include "spank/step/message.h"

#include <stdio.h>

struct roster;

struct roster_config {
    FILE *log; /* for everything that is said once per step */
    bool explain;
    const char *implied; /* for the explanation: what --ddp added to srun, or NULL */
};

/* NULL on failure. */
struct roster *roster_create(const struct roster_config *config, struct problem *problem);
void roster_destroy(struct roster *roster);

/* Takes a request of any kind. A repeated report changes nothing. */
void roster_take(struct roster *roster, const struct request *request);

/* Where the server stores its address as other nodes see it, for a node that runs beside it. */
struct endpoint *roster_server_endpoint(struct roster *roster);

/* Prints the reason and fails the step, unless there is a verdict already. */
void roster_fail(struct roster *roster, const char *format, ...) PRINTF_LIKE(2);

/* The same, with the nodes to blame: a list with commas, of which the first is remembered. */
void roster_blame(struct roster *roster, const char *nodes, const char *format, ...) PRINTF_LIKE(3);

/* Why the step failed. Only the first caller after that learns it. */
struct fault roster_take_fault(struct roster *roster);

enum verdict roster_verdict(const struct roster *roster);

/* For the node whose lowest rank is `first_rank`. The answer borrows from the roster. */
void roster_answer(const struct roster *roster, uint32_t first_rank, struct answer *answer);

/* Names the nodes that have not reported. Empty while none has: the names come from them. */
void roster_absent(const struct roster *roster, char *names, size_t size);

#endif
