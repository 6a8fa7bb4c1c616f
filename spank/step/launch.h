/* The launchers that we know, and what a command line of one asks for. No I/O here. */
#ifndef DDP_LAUNCH_H
#define DDP_LAUNCH_H

#include "spank/base/record.h"

enum launcher_id {
    LAUNCHER_NONE,
    LAUNCHER_TORCHRUN, /* also torch.distributed.run and torch.distributed.launch */
    LAUNCHER_ACCELERATE,
    LAUNCHER_DEEPSPEED,
    LAUNCHER_LAST = LAUNCHER_DEEPSPEED
};

enum setting {
    SETTING_NODES,
    SETTING_NODE_RANK,
    SETTING_HOST,
    SETTING_PORT,
    SETTING_ENDPOINT,
    SETTING_BACKEND,
    SETTING_ID,
    SETTING_STANDALONE,
    SETTING_NO_WORKERS, /* it runs the program once, with the variables that it got */
    SETTING_CONFIG,
    SETTING_COUNT
};

struct launcher {
    const char *name;
    const char *const *programs, *const *modules;
    const char *subcommand; /* of the first program */
    const char *flags[SETTING_COUNT];
    const char *const *switches; /* flags that take no value */
    bool takes_abbreviations;
    const char *variables; /* the prefix of those that stand in for flags, or NULL */
    /* Where it finds its file without a flag: pairs of a variable and a path under it, or NULL. */
    const char *const *configs;
    /* Cures, for a wrong count of nodes, a node rank that is the same everywhere, and localhost. */
    const char *for_nodes, *for_node_rank, *for_host;
};

extern const struct launcher launchers[];

enum rendezvous {
    RENDEZVOUS_UNKNOWN,
    RENDEZVOUS_STATIC,  /* each launcher is told its node rank */
    RENDEZVOUS_DYNAMIC, /* they agree ranks, and again after a loss */
};

#define LAUNCH_UNKNOWN UINT32_MAX

struct venue {
    char host[72];
    uint32_t port; /* 0: not known, or any that is free */
};

struct launch {
    uint32_t launcher, rendezvous;
    uint32_t least, most; /* nodes; 0: not known */
    uint32_t node_rank;   /* or LAUNCH_UNKNOWN */
    struct venue venue;   /* where the launchers meet */
    char id[40];
    uint32_t own; /* a bit for each setting that the user gave, in a flag or a file */
};

extern const struct field launch_fields[];

/* What a running launcher sees beside its flags. */
struct surroundings {
    const char *variables; /* as in /proc/PID/environ */
    size_t length;
    /* Returns a file's text for the caller to free, or NULL. */
    char *(*read_file)(const void *context, const char *path);
    const void *context;
};

/* Reads a process's command line or, with NULL, a step's, which may start with the likes of `env`.
 * Names a launcher only where it is sure. */
void launch_read(int count, char *const *words, const struct surroundings *surroundings,
                 struct launch *launch);

/* Whether the word is a launcher's program or module. */
bool launch_is_named(const char *word);

enum { SCRIPT_LAUNCHES_ALONE = 1, SCRIPT_LAUNCHES_OTHERWISE = 2 };

/* How a shell script seems to start launchers. Alone is with flags that keep each to its node. */
uint32_t launch_scan_script(const char *text);

static inline bool launch_has_own(const struct launch *launch, enum setting setting)
{
    return launch->own >> setting & 1;
}

/* Its line says, in so many words, that it wants no other node. */
static inline bool launch_asks_for_one_node(const struct launch *launch)
{
    return launch_has_own(launch, SETTING_NODES) && launch->most == 1;
}

/* Whether it asks for a count of nodes, and lets PET_ variables say where they meet and as which.
 */
bool launch_leaves_meeting_to_variables(const struct launch *launch);

bool venue_is_loopback(const struct venue *venue);

#endif
