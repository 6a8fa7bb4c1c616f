#include "spank/step/options.h"

#include "libcoll/base/value.h"
#include "spank/base/ports.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define INHERITED_PREFIX "SLURM_SPANK__SLURM_SPANK_OPTION_ddp_"
#define PROFILE_NAMES "mpi, tensorflow, vllm, deepspeed, neuron, apptainer"

const struct option_help options_help[OPTION_COUNT] = {
    [OPTION_DDP] = {"ddp", "[PROFILE,...]",
                    "Set up distributed training. Profiles: " PROFILE_NAMES "; or off",
                    optional_argument},
    [OPTION_NET] = {"ddp-net", "SUBNET|INTERFACE,...", "The networks that training uses",
                    required_argument},
    [OPTION_PORT] = {"ddp-port", "N", "Use the eight ports from N, or fail", required_argument},
    [OPTION_EXPLAIN] = {"ddp-explain", "[on|off]",
                        "Print ranks, nodes, devices, addresses and where each value came from",
                        optional_argument},
    [OPTION_WATCH] = {"ddp-watch", "DURATION|off",
                      "Name the rank that others have waited this long for (default: 2m)",
                      required_argument},
    [OPTION_HANG_LIMIT] = {"ddp-hang-limit", "DURATION|off",
                           "End the step, with status 124, after a wait of this length",
                           required_argument},
    [OPTION_EVENTS] = {"ddp-events", "FILE", "Append verdicts, faults and restarts as JSON Lines",
                       required_argument},
    [OPTION_RESTARTS] = {"ddp-restarts", "N", "Run the step again after a fault, up to N times",
                         required_argument},
    [OPTION_SPARES] = {"ddp-spares", "K", "Hold K of the job's nodes back, to replace faulty ones",
                       required_argument},
};

static const struct {
    const char *name;
    enum profile bit;
} known_profiles[] = {
    {"mpi", PROFILE_MPI},       {"tensorflow", PROFILE_TENSORFLOW},
    {"vllm", PROFILE_VLLM},     {"deepspeed", PROFILE_DEEPSPEED},
    {"neuron", PROFILE_NEURON}, {"apptainer", PROFILE_APPTAINER},
};

bool options_parse_profiles(const char *list, uint32_t *profiles, struct problem *problem)
{
    uint32_t found = 0;
    while (*list) {
        char word[32];
        size_t length = strcspn(list, ","), i = 0;
        text_trim(word, sizeof word, list, length);
        list += length + (list[length] == ',');
        if (!*word)
            continue;
        while (i < COUNT_OF(known_profiles) && strcasecmp(word, known_profiles[i].name) != 0)
            i++;
        if (i == COUNT_OF(known_profiles))
            return fail(problem, "'%s' is no profile: choose from " PROFILE_NAMES, word);
        found |= known_profiles[i].bit;
    }
    *profiles = found;
    return true;
}

bool options_parse_switch(const char *text, bool *on, struct problem *problem)
{
    return value_switch(text, on) || fail(problem, "give " VALUE_SWITCH_FORMS);
}

bool options_parse_duration(const char *text, uint32_t least, uint32_t *seconds,
                            struct problem *problem)
{
    double exact;
    if (!value_duration(text, &exact) || exact < least || exact > DURATION_LONGEST)
        return fail(problem, "give " VALUE_DURATION_FORMS ", from %u s to 7 days", least);
    *seconds = (uint32_t)exact + (exact > (uint32_t)exact);
    return true;
}

bool options_parse_wait(const char *text, uint32_t if_on, uint32_t *seconds,
                        struct problem *problem)
{
    bool on;
    if (options_parse_duration(text, 1, seconds, problem))
        return true;
    if (value_switch(text, &on) && (!on || if_on)) {
        *seconds = on ? if_on : 0;
        return true;
    }
    text_append(problem->text, sizeof problem->text, ", or off");
    return false;
}

static bool set_watch(struct options *options, const char *value, struct problem *problem)
{
    bool valid = options_parse_wait(value, WATCH_DEFAULT, &options->watch, problem);
    options->has_watch |= valid;
    return valid;
}

static bool set_events(struct options *options, const char *value, struct problem *problem)
{
    char path[sizeof options->events];
    if (!text_trim(path, sizeof path, value, strlen(value)) || !*path)
        return fail(problem, "give the name of a file");
    text_copy(options->events, sizeof options->events, path);
    return true;
}

static bool parse_count(const char *value, uint32_t *count, struct problem *problem)
{
    char word[32];
    bool on;
    if (text_trim(word, sizeof word, value, strlen(value)) &&
        text_number(word, 0, RESTARTS_MOST, count))
        return true;
    if (!value_switch(value, &on) || on)
        return fail(problem, "give a number from 0 to %d, or off", RESTARTS_MOST);
    *count = 0;
    return true;
}

static bool set_restarts(struct options *options, const char *value, struct problem *problem)
{
    bool valid = parse_count(value, &options->restarts, problem);
    options->has_restarts |= valid;
    return valid;
}

/* sbatch hands an option without a value on as "(null)". */
static const char *on_if_bare(const char *value)
{
    char word[8];
    bool fits = text_trim(word, sizeof word, value, strlen(value));
    return fits && (!*word || strcmp(word, "(null)") == 0) ? "on" : value;
}

/* A switch keeps inherited profiles. */
static bool set_ddp(struct options *options, const char *value, struct problem *problem)
{
    if (value_switch(on_if_bare(value), &options->on))
        return true;
    if (!options_parse_profiles(value, &options->profiles, problem)) {
        text_append(problem->text, sizeof problem->text, ", or give on or off alone");
        return false;
    }
    options->on = true;
    return true;
}

static bool set_port(struct options *options, const char *value, struct problem *problem)
{
    char word[32];
    return (text_trim(word, sizeof word, value, strlen(value)) &&
            text_number(word, PORT_LOWEST, PORT_LAST_BLOCK, &options->port)) ||
           fail(problem, "'%s' is no port: give a number from %d to %d", word, PORT_LOWEST,
                PORT_LAST_BLOCK);
}

bool options_set(struct options *options, enum option_id id, const char *value,
                 struct problem *problem)
{
    struct problem cause;
    bool valid = true;
    value = value ? value : "";
    if (id == OPTION_DDP)
        valid = set_ddp(options, value, &cause);
    else if (id == OPTION_NET)
        valid = network_parse(value, options->net, &cause);
    else if (id == OPTION_PORT)
        valid = set_port(options, value, &cause);
    else if (id == OPTION_WATCH)
        valid = set_watch(options, value, &cause);
    else if (id == OPTION_HANG_LIMIT)
        valid = options_parse_wait(value, 0, &options->hang_limit, &cause);
    else if (id == OPTION_EVENTS)
        valid = set_events(options, value, &cause);
    else if (id == OPTION_RESTARTS)
        valid = set_restarts(options, value, &cause);
    else if (id == OPTION_SPARES)
        valid = parse_count(value, &options->spares, &cause);
    else
        valid = options_parse_switch(on_if_bare(value), &options->explain, &cause);
    return valid || fail(problem, "--%s: %s", options_help[id].name, cause.text);
}

struct option_variable options_variable(enum option_id id)
{
    struct option_variable name = {INHERITED_PREFIX};
    text_append(name.text, sizeof name.text, "%s", options_help[id].name);
    for (char *c = name.text; (c = strchr(c, '-'));)
        *c = '_';
    return name;
}
