/* A node's side of the exchange. Uses no files and no name service. */
#ifndef DDP_CLIENT_H
#define DDP_CLIENT_H

#include "spank/step/message.h"

/* Reports to the server at a numeric `host`, and waits for a verdict, which may be failure.
 * Returns false if the server cannot be reached or never decides. A greeting waits for no verdict.
 * The answer borrows its places from `room`, of ANSWER_SIZE. */
bool client_ask(const char *host, const struct ticket *ticket, const struct report *report,
                const char *node_list, struct answer *answer, char *room, struct problem *problem);

#endif
