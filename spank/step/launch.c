#include "spank/step/launch.h"

#include "spank/base/network.h"

#include <ctype.h>
#include <envz.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { STATIC_PORT = 29500, C10D_PORT = 29400, VALUE_SIZE = 512, SCRIPT_WORDS_MOST = 96 };

const struct field launch_fields[] = {
    {NUMBER(launch, launcher, LAUNCHER_LAST)},   {NUMBER(launch, rendezvous, RENDEZVOUS_DYNAMIC)},
    {NUMBER(launch, least, INT32_MAX)},          {NUMBER(launch, most, INT32_MAX)},
    {NUMBER(launch, node_rank, LAUNCH_UNKNOWN)}, {TEXT(launch, venue.host)},
    {NUMBER(launch, venue.port, UINT16_MAX)},    {TEXT(launch, id)},
    {NUMBER(launch, own, UINT32_MAX)},           {0},
};

/* Programs that run a later word as a command. */
static const char *const wrappers[] = {"apptainer",  "conda",   "ddp-run",     "env",    "mamba",
                                       "micromamba", "nice",    "nohup",       "nsys",   "numactl",
                                       "pixi",       "poetry",  "singularity", "stdbuf", "taskset",
                                       "time",       "timeout", "uv",          NULL};

/* Each is empty unless it was given. */
struct settings {
    char of[SETTING_COUNT][VALUE_SIZE];
};

static bool is_one_of(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list != NULL;
}

static bool is_script(const char *word)
{
    return strrchr(word, '.') && strcmp(strrchr(word, '.'), ".py") == 0;
}

static enum launcher_id named(const char *word)
{
    for (enum launcher_id id = LAUNCHER_TORCHRUN; id <= LAUNCHER_LAST; id++)
        if (is_one_of(basename(word), launchers[id].programs) ||
            is_one_of(word, launchers[id].modules))
            return id;
    return LAUNCHER_NONE;
}

bool launch_is_named(const char *word)
{
    /* Too common a word to go by. */
    return named(word) && strcmp(word, "ds") != 0;
}

/* The index of the script or module that the interpreter at `at` runs; else `at` itself. */
static int skip_interpreter(int count, char *const *words, int at)
{
    const char *program = basename(words[at]);
    if (!text_starts_with(program, "python") &&
        !is_one_of(program, (const char *[]){"sh", "bash", NULL}))
        return at;
    while (++at < count && words[at][0] == '-' && strcmp(words[at], "-c") != 0)
        at += strcmp(words[at], "-W") == 0 || strcmp(words[at], "-X") == 0;
    return at;
}

/* Behind a wrapper, the word may also be an environment's name or what `which` looks for. */
static bool has_launchers_arguments(int count, char *const *words, int at)
{
    return at + 1 < count && (words[at + 1][0] == '-' || is_script(words[at + 1]));
}

/* Returns the index of the launcher's first argument, or 0. */
static int find_launcher(int count, char *const *words, bool is_step, struct launch *launch)
{
    bool is_wrapped = is_step && count && is_one_of(basename(words[0]), wrappers);
    for (int i = 0; i < count; i++) {
        int at = skip_interpreter(count, words, i);
        enum launcher_id id = at < count ? named(words[at]) : LAUNCHER_NONE;
        const struct launcher *launcher = &launchers[id];
        if (id && launcher->subcommand && !strcmp(basename(words[at]), *launcher->programs) &&
            (++at == count || strcmp(words[at], launcher->subcommand) != 0))
            return 0;
        if (id && i && !has_launchers_arguments(count, words, at))
            return 0;
        launch->launcher = id;
        if (id || at > i || !is_wrapped)
            return id ? at + 1 : 0;
    }
    return 0;
}

static bool is_flag(const struct launcher *launcher, const char *word, size_t length,
                    const char *flag)
{
    size_t same = 0;
    while (flag && same < length &&
           (word[same] == flag[same] ||
            (flag[same] && strchr("-_", word[same]) && strchr("-_", flag[same]))))
        same++;
    return flag && same == length && (!flag[same] || (launcher->takes_abbreviations && same > 3));
}

/* A launcher's own flags end at the script. */
static void read_flags(int count, char *const *words, struct settings *settings,
                       struct launch *launch)
{
    const struct launcher *launcher = &launchers[launch->launcher];
    for (int i = 0; i < count && words[i][0] == '-' && strcmp(words[i], "--") != 0; i++) {
        const char *word = words[i];
        size_t length = word[1] == '-' ? strcspn(word, "=") : strnlen(word, 2);
        const char *value = word + length, *const *a_switch = launcher->switches;
        while (*a_switch && !is_flag(launcher, word, length, *a_switch))
            a_switch++;
        if (*value)
            value += *value == '=';
        else if (*a_switch)
            value = "1";
        else if (i + 1 < count && !text_starts_with(words[i + 1], "--"))
            value = words[++i];
        for (int setting = 0; setting < SETTING_COUNT; setting++) {
            if (is_flag(launcher, word, length, launcher->flags[setting])) {
                text_trim(settings->of[setting], VALUE_SIZE, value, strlen(value));
                launch->own |= (uint32_t)(*value != '\0') << setting;
            }
        }
        /* Then a switch that is newer than our list has taken the script for its value. */
        if (is_script(value))
            return;
    }
}

static void read_variable(const struct surroundings *surroundings, const char *prefix,
                          const char *flag, char *value)
{
    char name[48] = "";
    text_append(name, sizeof name, "%s%s", prefix, flag + 2);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    const char *text = envz_get(surroundings->variables, surroundings->length, name);
    if (text)
        text_trim(value, VALUE_SIZE, text, strlen(text));
}

/* Accelerate writes a flat list of `key: value`, as YAML or as JSON. */
static bool read_key(const char *config, const char *key, char *value)
{
    for (const char *line = config; line; line = strchr(line, '\n')) {
        line += strspn(line, "\n \"");
        const char *rest = text_starts_with(line, key) ? line + strlen(key) : "";
        if (rest[*rest == '"'] != ':')
            continue;
        rest += strspn(rest, "\": \t'");
        return text_trim(value, VALUE_SIZE, rest, strcspn(rest, "\"',#\r\n"));
    }
    return false;
}

static char *read_config(const struct surroundings *own, const struct launcher *launcher,
                         const char *given)
{
    char path[2 * VALUE_SIZE] = "";
    text_copy(path, sizeof path, given);
    for (const char *const *place = launcher->configs; place && *place && !*path; place += 2) {
        const char *folder = envz_get(own->variables, own->length, place[0]);
        if (folder)
            text_append(path, sizeof path, "%s/%s", folder, place[1]);
    }
    return *path ? own->read_file(own->context, path) : NULL;
}

static bool config_starts_no_workers(const char *config)
{
    char type[VALUE_SIZE];
    return read_key(config, "distributed_type", type) &&
           is_one_of(type, (const char *[]){"NO", "MULTI_CPU", "XLA", NULL});
}

static void read_surroundings(const struct surroundings *surroundings, struct settings *settings,
                              struct launch *launch)
{
    const struct launcher *launcher = &launchers[launch->launcher];
    char *config = read_config(surroundings, launcher, settings->of[SETTING_CONFIG]);
    if (config && config_starts_no_workers(config))
        text_copy(settings->of[SETTING_NO_WORKERS], VALUE_SIZE, "1");
    for (int setting = 0; setting < SETTING_COUNT; setting++) {
        const char *flag = launcher->flags[setting];
        if (!flag || launch_has_own(launch, setting))
            continue;
        if (launcher->variables)
            read_variable(surroundings, launcher->variables, flag, settings->of[setting]);
        if (config && read_key(config, flag + 2, settings->of[setting]))
            launch->own |= 1U << setting;
    }
    free(config);
}

/* N or LEAST:MOST. */
static void read_nodes(char *text, struct launch *launch)
{
    const char *least = strsep(&text, ":");
    if (!text_number(least, 1, INT32_MAX, &launch->least) ||
        !text_number(text ? text : least, launch->least, INT32_MAX, &launch->most))
        launch->least = launch->most = 0;
}

/* HOST or HOST:PORT, where an IPv6 address may be in brackets. */
static void read_endpoint(const char *text, uint32_t port, struct venue *venue)
{
    size_t length = strlen(text);
    const char *colon = strrchr(text, ':');
    bool has_brackets = *text == '[';
    venue->port = port;
    if (colon && text[length - 1] != ']') {
        length = (size_t)(colon - text);
        if (!text_number(colon + 1, 0, UINT16_MAX, &venue->port))
            venue->port = 0;
    }
    *venue->host = '\0';
    if (length > 2 || !has_brackets)
        text_append(venue->host, sizeof venue->host, "%.*s", (int)length - 2 * has_brackets,
                    text + has_brackets);
}

static void interpret(struct settings *settings, struct launch *launch)
{
    const char *backend = settings->of[SETTING_BACKEND], *endpoint = settings->of[SETTING_ENDPOINT];
    const char *host = settings->of[SETTING_HOST], *port = settings->of[SETTING_PORT];
    bool is_torchrun = launch->launcher == LAUNCHER_TORCHRUN;
    bool is_static = !*backend || strcmp(backend, "static") == 0;
    launch->rendezvous = is_static ? RENDEZVOUS_STATIC : RENDEZVOUS_DYNAMIC;
    launch->least = launch->most = is_torchrun;
    if (*settings->of[SETTING_NODES])
        read_nodes(settings->of[SETTING_NODES], launch);
    if (!text_number(settings->of[SETTING_NODE_RANK], 0, INT32_MAX, &launch->node_rank))
        launch->node_rank = is_torchrun && !*settings->of[SETTING_NODE_RANK] ? 0 : LAUNCH_UNKNOWN;
    text_copy(launch->id, sizeof launch->id, is_static ? "" : settings->of[SETTING_ID]);
    text_copy(launch->venue.host, sizeof launch->venue.host,
              *host || !is_torchrun ? host : "localhost");
    if (!text_number(port, 0, UINT16_MAX, &launch->venue.port))
        launch->venue.port = *port ? 0 : STATIC_PORT;
    if (is_torchrun && (*endpoint || !is_static))
        read_endpoint(*endpoint ? endpoint : "localhost", is_static ? 0 : C10D_PORT,
                      &launch->venue);
    /* etcd, or a store in a file. */
    if (!is_static && (strcmp(backend, "c10d") != 0 || *endpoint == '/'))
        launch->venue = (struct venue){"", 0};
    /* What was cut off may be all that keeps two groups apart. */
    if (!is_static && strlen(settings->of[SETTING_ID]) >= sizeof launch->id)
        launch->venue.port = 0;
    if (strcmp(settings->of[SETTING_STANDALONE], "1") == 0) {
        launch->rendezvous = RENDEZVOUS_DYNAMIC;
        launch->venue = (struct venue){"localhost", 0};
    }
    if (is_static && launch->rendezvous == RENDEZVOUS_STATIC)
        launch->least = launch->most;
    /* The others heed a node rank only on several nodes, and deepspeed without one uses ssh. */
    if (!is_torchrun && (launch->most < 2 || *settings->of[SETTING_NO_WORKERS] ||
                         (is_static && launch->node_rank == LAUNCH_UNKNOWN)))
        launch->rendezvous = RENDEZVOUS_UNKNOWN;
}

void launch_read(int count, char *const *words, const struct surroundings *surroundings,
                 struct launch *launch)
{
    *launch = (struct launch){0};
    int first = find_launcher(count, words, !surroundings, launch);
    if (first && first < count && is_one_of(words[first], (const char *[]){"-h", "--help", NULL}))
        launch->launcher = LAUNCHER_NONE;
    if (!launch->launcher)
        return;
    struct settings settings = {0};
    read_flags(count - first, words + first, &settings, launch);
    if (surroundings)
        read_surroundings(surroundings, &settings, launch);
    interpret(&settings, launch);
    /* The file is read where the launcher runs, and may name another backend. */
    if (!surroundings && launch_has_own(launch, SETTING_CONFIG))
        launch->rendezvous = RENDEZVOUS_UNKNOWN;
}

bool launch_leaves_meeting_to_variables(const struct launch *launch)
{
    return launch->launcher == LAUNCHER_TORCHRUN && launch->rendezvous == RENDEZVOUS_STATIC &&
           (launch->own & ~(1U << SETTING_BACKEND | 1U << SETTING_ID)) == 1U << SETTING_NODES;
}

bool venue_is_loopback(const struct venue *venue)
{
    return strcasecmp(venue->host, "localhost") == 0 || network_is_loopback(venue->host);
}

static uint32_t scan_command(char *command)
{
    char *words[SCRIPT_WORDS_MOST], *word;
    int count = 0;
    while (count < SCRIPT_WORDS_MOST && (word = strsep(&command, " \t\r")) && *word != '#') {
        /* The line may be the value of a variable. */
        word = !count && strchr(word, '=') ? strchr(word, '=') + 1 : word;
        if (*word && (count || launch_is_named(word)))
            words[count++] = word;
    }
    struct launch launch;
    launch_read(count, words, NULL, &launch);
    if (count < 2 || !launch.launcher)
        return 0;
    bool has_own_venue =
        launch.own & (1U << SETTING_STANDALONE | 1U << SETTING_HOST | 1U << SETTING_ENDPOINT);
    bool is_alone = launch_has_own(&launch, SETTING_NODES)
                        ? launch.most == 1
                        : has_own_venue && venue_is_loopback(&launch.venue);
    return is_alone ? SCRIPT_LAUNCHES_ALONE : SCRIPT_LAUNCHES_OTHERWISE;
}

uint32_t launch_scan_script(const char *text)
{
    uint32_t found = 0;
    char *copy = calloc(1, strlen(text) + 1), *rest = copy;
    for (char *end = copy; end && *text; text++) {
        if (text_starts_with(text, "\\\n"))
            text++;
        else if (*text != '"' && *text != '\'')
            *end++ = *text;
    }
    while (rest)
        found |= scan_command(strsep(&rest, "\n;&|"));
    free(copy);
    return found;
}
