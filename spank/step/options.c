#include "spank/step/options.h"

#include "spank/base/ports.h"

#include <getopt.h>
#include <string.h>
#include <strings.h>

const struct option_help options_help[OPTION_COUNT] = {
    [OPTION_DDP] = {"ddp", "[PROFILE,...]",
                    "Set up distributed training. Profiles: deepspeed, neuron, apptainer; or off",
                    optional_argument},
    [OPTION_NET] = {"ddp-net", "SUBNET|INTERFACE", "The network that training uses",
                    required_argument},
    [OPTION_PORT] = {"ddp-port", "N", "Use the eight ports from N, or fail", required_argument},
    [OPTION_EXPLAIN] = {"ddp-explain", NULL,
                        "Print ranks, nodes, devices, addresses and where each value came from",
                        no_argument},
};

static const struct {
    const char *name;
    enum profile bit;
} known_profiles[] = {
    {"deepspeed", PROFILE_DEEPSPEED},
    {"neuron", PROFILE_NEURON},
    {"apptainer", PROFILE_APPTAINER},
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
            return fail(problem, "'%s' is no profile: choose from deepspeed, neuron, apptainer",
                        word);
        found |= known_profiles[i].bit;
    }
    *profiles = found;
    return true;
}

static bool set_ddp(struct options *options, const char *value, struct problem *problem)
{
    char word[8];
    bool fits = text_trim(word, sizeof word, value, strlen(value));
    if (fits && strcasecmp(word, "off") == 0) {
        options->on = false;
        return true;
    }
    /* sbatch hands a bare --ddp on as "(null)". A bare one keeps inherited profiles. */
    bool bare = fits && (!*word || strcmp(word, "(null)") == 0);
    if (!bare && !options_parse_profiles(value, &options->profiles, problem)) {
        text_append(problem->text, sizeof problem->text, ", or give off alone");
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
    else
        options->explain = true;
    return valid || fail(problem, "--%s: %s", options_help[id].name, cause.text);
}
