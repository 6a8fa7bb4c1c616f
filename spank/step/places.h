/* Where all of a step's nodes and tasks listen, as lists for variables. No I/O here. */
#ifndef DDP_PLACES_H
#define DDP_PLACES_H

#include "spank/step/message.h"

/* Both take the nodes by node rank, and fill a `list` of PLACES_SIZE. */

/* ADDRESS,ADDRESS,... Empty if that does not fit. */
void places_list_nodes(const struct report *const *nodes, uint32_t count, char *list);

/* "ADDRESS:PORT","ADDRESS:PORT",... by rank. Empty if no node's profiles ask for it. */
bool places_list_tasks(const struct report *const *nodes, uint32_t count, char *list,
                       struct problem *problem);

#endif
