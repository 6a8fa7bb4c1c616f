/* What a user can ask of srun, sbatch, salloc, ddp-run and ddp-retry. */
#ifndef DDP_OPTIONS_H
#define DDP_OPTIONS_H

#include "spank/base/network.h"

#include <limits.h>

enum profile {
    PROFILE_DEEPSPEED = 1,
    PROFILE_NEURON = 2,
    PROFILE_APPTAINER = 4,
    PROFILE_MPI = 8,
    PROFILE_TENSORFLOW = 16,
    PROFILE_VLLM = 32,
    PROFILE_ALL = 63
};

enum { DURATION_LONGEST = 7 * 24 * 3600, WATCH_DEFAULT = 120, RESTARTS_MOST = 1000000 };

struct options {
    bool on, explain;
    uint32_t profiles;
    uint32_t port;               /* 0: any block of the site's range */
    char net[NETWORK_LIST_SIZE]; /* empty: the site's */
    bool has_watch;
    uint32_t watch, hang_limit; /* seconds; 0: off */
    char events[PATH_MAX];
    bool has_restarts;
    uint32_t restarts, spares;
    uint32_t attempt; /* from 1 under ddp-retry, which sets it; else 0 */
};

enum option_id {
    OPTION_DDP,
    OPTION_NET,
    OPTION_PORT,
    OPTION_EXPLAIN,
    OPTION_WATCH,
    OPTION_HANG_LIMIT,
    OPTION_EVENTS,
    OPTION_RESTARTS,
    OPTION_SPARES,
    OPTION_COUNT
};

struct option_help {
    char *name, *value, *help;
    int has_value; /* as getopt_long's has_arg */
};

extern const struct option_help options_help[OPTION_COUNT];

/* Applies one option, whose `value` may be NULL. Changes nothing on failure. */
bool options_set(struct options *options, enum option_id id, const char *value,
                 struct problem *problem);

struct option_variable {
    char text[64];
};

/* The variable by which a job hands the option to its steps. */
struct option_variable options_variable(enum option_id id);

/* Readers of values, for the site's arguments and ddp-run's flags too. */
bool options_parse_profiles(const char *list, uint32_t *profiles, struct problem *problem);
bool options_parse_switch(const char *text, bool *on, struct problem *problem);
/* In seconds, rounded up, from `least` to DURATION_LONGEST. */
bool options_parse_duration(const char *text, uint32_t least, uint32_t *seconds,
                            struct problem *problem);
/* The same from 1 s, or a switch: off is 0, and on is `if_on`, unless that is 0. */
bool options_parse_wait(const char *text, uint32_t if_on, uint32_t *seconds,
                        struct problem *problem);

#endif
