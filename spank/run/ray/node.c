#include "spank/run/ray/node.h"

#include "spank/base/clock.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OUTPUT_SHOWN = 3000, FLAGS_MOST = 20, TOKENS_MAJOR = 2, TOKENS_MINOR = 52 };
enum { STARTS_MOST = 3 };

struct command {
    size_t count;
    const char *words[FLAGS_MOST + OWN_FLAGS_MOST + 1];
    char room[FLAGS_MOST][96];
};

PRINTF_LIKE(2) static void add(struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command->room[command->count], sizeof *command->room, format, arguments);
    va_end(arguments);
    command->words[command->count] = command->room[command->count];
    command->count++;
}

static bool run(struct node *node, const char *const *words, const char *turn,
                struct problem *problem)
{
    if (node->output > 0)
        close(node->output);
    if ((node->output = memfd_create("ray-output", MFD_CLOEXEC)) < 0)
        return fail(problem, "cannot make a file in memory: %m");
    return family_start_ray(&node->family, words, node->output, turn, problem);
}

/* Its end, in a `text` of OUTPUT_SHOWN. */
static void read_output(const struct node *node, char *text)
{
    off_t start = lseek(node->output, 0, SEEK_END) - (OUTPUT_SHOWN - 1);
    ssize_t length = pread(node->output, text, OUTPUT_SHOWN - 1, start > 0 ? start : 0);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    text[length > 0 ? length : 0] = '\0';
}

bool node_ask_version(struct node *node, struct problem *problem)
{
    return run(node, (const char *const[]){node->setup->ray, "--version", NULL}, NULL, problem);
}

bool node_check_version(const struct node *node, struct problem *problem)
{
    static const char label[] = "ray, version ";
    char text[OUTPUT_SHOWN], *rest;
    read_output(node, text);
    const char *version = strstr(text, label);
    if (!version)
        return fail(problem, "%s --version names no version: %.200s", node->setup->ray, text);
    version += strlen(label);
    unsigned long major = strtoul(version, &rest, 10),
                  minor = strtoul(rest + (*rest == '.'), NULL, 10);
    return major > TOKENS_MAJOR || (major == TOKENS_MAJOR && minor >= TOKENS_MINOR) ||
           fail(problem,
                "Ray %lu.%lu has no authentication, so anyone who reaches a node could run code as "
                "you. Install %d.%d or later",
                major, minor, TOKENS_MAJOR, TOKENS_MINOR);
}

bool node_start_ray(struct node *node, struct problem *problem)
{
    const struct setup *setup = node->setup;
    const struct grant *grant = &setup->grant;
    /* Port 0 is any. The defaults would clash with another job's. */
    struct command command = {5,
                              {setup->ray, "start", "--min-worker-port=0", "--max-worker-port=0",
                               "--dashboard-agent-listen-port=0"},
                              {""}};
    add(&command, "--node-ip-address=%s", setup->address);
    if (setup->node_rank == 0) {
        add(&command, "--head");
        add(&command, "--port=%u", setup->port + PORT_GCS);
        add(&command, "--ray-client-server-port=%u", setup->port + PORT_CLIENTS);
        add(&command, "--include-dashboard=false");
        add(&command, "--dashboard-port=%u", setup->port + PORT_DASHBOARD);
    } else {
        add(&command, "--address=%s", setup->gcs);
    }
    add(&command, "--num-gpus=%u", grant->gpus);
    if (grant->cpus)
        add(&command, "--num-cpus=%u", grant->cpus);
    if (grant->heap) {
        add(&command, "--memory=%" PRIu64, grant->heap);
        add(&command, "--object-store-memory=%" PRIu64, grant->object_store);
    }
    /* Last, so that they win. */
    for (const char *const *flag = setup->own_flags; *flag; flag++)
        command.words[command.count++] = *flag;
    /* Nodes that share the folder and start at once would choose the same names for their sockets.
     */
    char turn[FOLDER_SIZE + 8] = "";
    text_append(turn, sizeof turn, "%s/turn", node->folder.path);
    node->starts++;
    return run(node, command.words, turn, problem);
}

int node_fail(const struct node *node, const char *format, ...)
{
    char text[OUTPUT_SHOWN + 512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "ddp: error: %s: %s\n", node->setup->node, text);
    return EXIT_FAILURE;
}

static int fail_with_logs(struct node *node, const char *what, const char *output)
{
    char logs[FOLDER_SIZE + 64] = "";
    if (*node->folder.path)
        text_append(logs, sizeof logs, ". Ray's logs stay there, in %s/ray/session_latest/logs",
                    node->folder.path);
    node->folder.is_kept = true;
    return node_fail(node, "%s%s%s%s", what, logs, *output ? ". It wrote:\n" : "", output);
}

int node_mourn(struct node *node)
{
    struct family *family = &node->family;
    char what[sizeof family->lost + 8] = "";
    /* A signal to the whole step may have reached the daemon first. */
    if (!family->request) {
        poll(NULL, 0, SECOND / 2);
        family_take_news(family);
    }
    text_append(what, sizeof what, "Ray's %s", family->lost);
    return family->request ? 128 + family->request : fail_with_logs(node, what, "");
}

/* A raylet gives its Python agents a fixed 15 s to load, which a busy node or a cold file system
 * can miss. The next start finds the files in memory. */
static bool was_only_slow(const struct node *node)
{
    char output[OUTPUT_SHOWN];
    if (node->family.child || !node->family.status || node->starts >= STARTS_MOST ||
        clock_now() >= node->setup->deadline)
        return false;
    read_output(node, output);
    return strstr(output, "timed out during startup");
}

static int start_again(struct node *node)
{
    struct problem problem;
    fprintf(stderr, "ddp: notice: %s: Ray timed out as it started, and is started again\n",
            node->setup->node);
    family_renew(&node->family);
    return node_start_ray(node, &problem) ? NODE_GOES_ON : node_fail(node, "%s", problem.text);
}

int node_check_start(struct node *node)
{
    const struct family *family = &node->family;
    char what[128] = "", output[OUTPUT_SHOWN];
    if (family->request)
        return 128 + family->request;
    if (was_only_slow(node))
        return start_again(node);
    if (*family->lost)
        return node_mourn(node);
    if (!family->child && family->status)
        text_append(what, sizeof what, "ray failed with status %d", family->status);
    else if (family->child && clock_now() >= node->setup->deadline)
        text_append(what, sizeof what, "Ray has not started after %u s (--timeout)",
                    node->setup->timeout);
    else
        return NODE_GOES_ON;
    read_output(node, output);
    return fail_with_logs(node, what, output);
}

void node_clear(struct node *node)
{
    family_end(&node->family);
    folder_remove(&node->folder);
}
