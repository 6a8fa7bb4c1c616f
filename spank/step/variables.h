/* Every variable that --ddp sets or removes. Pure: facts in, values out. */
#ifndef DDP_VARIABLES_H
#define DDP_VARIABLES_H

#include "spank/step/message.h"

/* What happens to a value that the task inherits from its user. */
enum policy {
    POLICY_DEFAULT,    /* it stays */
    POLICY_OVERRIDE,   /* it stays unless we have one */
    POLICY_RENDEZVOUS, /* it is replaced or removed */
    POLICY_SETTINGS,   /* a list: ours comes first, so that the user's win */
    /* From here on, variables_compute() gives no value. */
    POLICY_FOREIGN, /* it is removed */
    POLICY_CARRIED, /* it stays, and the apptainer profile carries it */
    POLICY_HOST,    /* it may be added to, and gets no copy for containers */
};

struct variable {
    const char *name;
    enum policy policy;
};

/* Ends with a NULL name. Defaults come first, so that their indices fit the bits of `kept`. */
extern const struct variable variables[];

enum origin {
    ORIGIN_LAYOUT,
    ORIGIN_ADDRESS,
    ORIGIN_PORT,
    ORIGIN_RANDOM,
    ORIGIN_GPUS,
    ORIGIN_TORCHRUN,
    ORIGIN_NET,
    ORIGIN_HOSTNAME,
    ORIGIN_PYTHON,
    ORIGIN_PROFILE,
    ORIGIN_USER, /* a default that gave way; it has no value */
    ORIGIN_COUNT
};

struct value {
    const char *name;
    enum origin origin;
    const char *text; /* in `room`, unless it grows with the step */
    char room[4 * GPUS_MOST];
};

/* Points into itself and into the answer. */
struct values {
    size_t count;
    struct value at[56];
    char tf_config[NODE_LIST_SIZE];
};

void variables_compute(const struct report *task, const struct answer *answer,
                       struct values *values);

/* NULL if the task gets no such value from us. */
const char *variables_value(const struct values *values, const char *name);

struct name {
    char text[80];
};

struct name prefixed(const char *prefix, const char *name);

/* The index in `variables`, or -1. */
int variables_index(const char *name);

#endif
