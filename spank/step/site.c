#include "spank/step/site.h"

#include "libcoll/base/value.h"
#include "spank/base/ports.h"
#include "spank/step/options.h"

#include <ctype.h>
#include <string.h>

/* The ports lie below the kernel's ephemeral range, and below PyTorch's customary 29400 and
 * 29500. The timeout leaves a node time to import a container image. */
const struct site site_defaults = {
    .port_low = 20000,
    .port_high = 28999,
    .mpi_type = "pmix",
    .kill_on_bad_exit = true,
    .timeout = 900,
    .watch = WATCH_DEFAULT,
};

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

static void lower(char *text)
{
    for (; *text; text++)
        *text = (char)(*text == '-' ? '_' : tolower((unsigned char)*text));
}

static bool set_mpi(struct site *site, char *value, struct problem *problem)
{
    bool on = false;
    uint32_t version;
    lower(value);
    if (strcmp(value, "auto") == 0) {
        site->mpi = MPI_WHERE_NEEDED;
    } else if (strcmp(value, "none") == 0 || value_switch(value, &on)) {
        site->mpi = on ? MPI_ALWAYS : MPI_NEVER;
    } else if (strcmp(value, "pmix") == 0 ||
               (text_starts_with(value, "pmix_v") &&
                text_number(value + strlen("pmix_v"), 1, 99, &version))) {
        site->mpi = MPI_ALWAYS;
        text_copy(site->mpi_type, sizeof site->mpi_type, value);
    } else {
        return fail(problem, "give auto, none, pmix, or a version such as pmix_v4");
    }
    return true;
}

static bool set_kill(struct site *site, char *value, struct problem *problem)
{
    return options_parse_switch(value, &site->kill_on_bad_exit, problem);
}

static bool set_profile(struct site *site, char *value, struct problem *problem)
{
    bool on = false;
    lower(value);
    bool none = strcmp(value, "none") == 0 || (value_switch(value, &on) && !on);
    return options_parse_profiles(none ? "" : value, &site->profiles, problem);
}

static bool set_timeout(struct site *site, char *value, struct problem *problem)
{
    return options_parse_duration(value, 1, &site->timeout, problem);
}

static bool set_watch(struct site *site, char *value, struct problem *problem)
{
    return options_parse_wait(value, WATCH_DEFAULT, &site->watch, problem);
}

static const struct {
    const char *name;
    bool (*set)(struct site *, char *, struct problem *);
} settings[] = {
    {"ports", set_ports},           {"net", set_net},         {"mpi", set_mpi},
    {"kill_on_bad_exit", set_kill}, {"profile", set_profile}, {"timeout", set_timeout},
    {"watch", set_watch},
};

/* Slurm leaves quotes in. */
static char *unquoted(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool apply(struct site *site, const char *argument, struct problem *problem)
{
    char copy[128], *value = copy;
    if (!text_trim(copy, sizeof copy, argument, strlen(argument)))
        return fail(problem, "it is too long");
    if (!*copy)
        return true; /* the carriage return of a DOS line end */
    char *name = strsep(&value, "=");
    lower(name);
    for (size_t i = 0; value && i < COUNT_OF(settings); i++)
        if (strcmp(name, settings[i].name) == 0)
            return settings[i].set(site, unquoted(value), problem);
    fail(problem, "choose from");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        text_append(problem->text, sizeof problem->text, "%s %s=", i ? "," : "", settings[i].name);
    text_append(problem->text, sizeof problem->text, ", with no space around the =");
    return false;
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
