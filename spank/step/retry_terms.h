/* What ddp-retry tells the step that it starts, and how the step's hub greets it. No I/O here. */
#ifndef DDP_RETRY_TERMS_H
#define DDP_RETRY_TERMS_H

#include "spank/step/watch_orders.h"

enum { RETRY_TERMS_SIZE = LINE_SIZE + PATH_MAX };

/* The hub's first line, once tasks run. Its second is the outcome. */
struct retry_greeting {
    char step[24];
    char node[NODE_NAME_SIZE]; /* the hub's; empty beside srun */
};

/* For RETRY_VARIABLE. `line` has RETRY_TERMS_SIZE. */
void retry_terms_write(const struct retry_contact *contact, const struct options *options,
                       char *line);

/* Gives `options` the attempt's number, and ddp-retry's value where they have none. NULL is no
 * line. */
void retry_terms_lend(const char *line, struct options *options);

/* `line` has LINE_SIZE, and starts with the token. */
void retry_greeting_write(const char *token, const struct retry_greeting *greeting, char *line);
bool retry_greeting_read(const char *line, const char *token, struct retry_greeting *greeting);

#endif
