/* Who a rank is, according to its variables. */
#ifndef CHECK_IDENTITY_H
#define CHECK_IDENTITY_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { COMMON_VARIABLES = 9, VALUE_BYTES = 128 };

/* Travels as it is, so it holds no pointers. */
typedef struct {
    char tag[32]; /* tells it from a stray connection, or another release's layout */
    uint32_t rank, size, local_rank, local_size, node, nodes, port;
    char host[HOST_NAME_MAX + 1];
    char common[COMMON_VARIABLES][VALUE_BYTES]; /* equal on all ranks; MASTER_ADDR is the first */
} identity_t;

/* Reports a failure if a variable is missing or malformed. */
bool identity_read(identity_t *self);

/* Whether received bytes are an identity. Makes them safe to use if so. */
bool identity_accept(identity_t *received);

/* Reports a failure if the identities differ where they must not. They may be only some ranks'. */
bool identities_agree(const identity_t *all, uint32_t count);

/* Reports a failure unless each rank, node and local rank occurs once. Sorts `all` by node. */
bool identities_fit(identity_t *all, uint32_t count);

#endif
