#include "spank/step/site.h"

#include "spank/base/ports.h"
#include "spank/step/options.h"

#include <string.h>
#include <strings.h>

/* The ports lie below the kernel's ephemeral range, and below PyTorch's customary 29400 and
 * 29500. The timeout leaves a node time to import a container image. */
const struct site site_defaults = {
    .port_low = 20000, .port_high = 28999, .pmix = true, .kill_on_bad_exit = true, .timeout = 900};

static bool set_ports(struct site *site, char *value, struct problem *problem)
{
    const char *low = strsep(&value, "-");
    return (text_number(low, PORT_LOWEST, PORT_LAST_BLOCK, &site->port_low) &&
            text_number(value, site->port_low + PORT_BLOCK - 1, PORT_HIGHEST, &site->port_high)) ||
           fail(problem, "give LOW-HIGH, at least %d ports within %d-%d", PORT_BLOCK, PORT_LOWEST,
                PORT_HIGHEST);
}

static bool set_net(struct site *site, char *value, struct problem *problem)
{
    return network_parse(value, site->net, problem);
}

static bool choose(const char *value, const char *yes, const char *no, bool *choice,
                   struct problem *problem)
{
    *choice = strcasecmp(value, yes) == 0;
    return *choice || strcasecmp(value, no) == 0 || fail(problem, "give %s or %s", yes, no);
}

static bool set_mpi(struct site *site, char *value, struct problem *problem)
{
    return choose(value, "pmix", "none", &site->pmix, problem);
}

static bool set_kill(struct site *site, char *value, struct problem *problem)
{
    return choose(value, "yes", "no", &site->kill_on_bad_exit, problem);
}

static bool set_profile(struct site *site, char *value, struct problem *problem)
{
    return options_parse_profiles(value, &site->profiles, problem);
}

static bool set_timeout(struct site *site, char *value, struct problem *problem)
{
    return text_number(value, 1, TIMEOUT_LONGEST, &site->timeout) ||
           fail(problem, "give seconds, from 1 to %d", TIMEOUT_LONGEST);
}

static const struct {
    const char *name;
    bool (*set)(struct site *, char *, struct problem *);
} settings[] = {
    {"ports", set_ports},           {"net", set_net},         {"mpi", set_mpi},
    {"kill_on_bad_exit", set_kill}, {"profile", set_profile}, {"timeout", set_timeout},
};

static bool apply(struct site *site, const char *argument, struct problem *problem)
{
    char copy[128], *value = copy;
    if (!text_trim(copy, sizeof copy, argument, strlen(argument)))
        return fail(problem, "it is too long");
    if (!*copy)
        return true; /* the carriage return of a DOS line end */
    const char *name = strsep(&value, "=");
    for (size_t i = 0; value && i < COUNT_OF(settings); i++)
        if (strcasecmp(name, settings[i].name) == 0)
            return settings[i].set(site, value, problem);
    return fail(problem, "choose from ports=, net=, mpi=, kill_on_bad_exit=, profile=, timeout=");
}

bool site_parse(struct site *site, int count, char *const *arguments, struct problem *problem)
{
    struct problem cause;
    *site = site_defaults;
    for (int i = 0; i < count; i++)
        if (!apply(site, arguments[i], &cause))
            return fail(problem,
                        "the argument '%.128s' in plugstack.conf is wrong: %s. Tell the "
                        "cluster's administrator",
                        arguments[i], cause.text);
    return true;
}
