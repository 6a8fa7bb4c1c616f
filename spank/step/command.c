#include "spank/step/command.h"

#include "spank/base/network.h"
#include "spank/base/text.h"

#include <string.h>
#include <strings.h>

/* Programs that run a later word as a command. */
static const char *const wrappers[] = {"apptainer",  "conda",   "ddp-run",     "env",    "mamba",
                                       "micromamba", "nice",    "nohup",       "nsys",   "numactl",
                                       "pixi",       "poetry",  "singularity", "stdbuf", "taskset",
                                       "time",       "timeout", "uv",          NULL};

/* Text that betrays a launcher anywhere in a command, even inside `bash -c`. */
static const char *const launcher_hints[] = {
    "torchrun", "torch.distributed.", "accelerate", "deepspeed", "DDP_GPU", "NODE_RANK", NULL};

static const char *const torchrun_names[] = {"torchrun", "torch.distributed.run",
                                             "torch.distributed.launch", NULL};

/* torchrun's flags that take no value. */
static const char *const switches[] = {
    "--standalone", "--module", "--no-python", "--run-path", "--virtual-local-rank",
    "--use-env",    "--help",   "-m",          "-h",         NULL};

static bool is_one_of(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list != NULL;
}

/* Returns the index of torchrun's first argument, or 0 if the command is something else. */
static int find_torchrun(int count, char *const *words)
{
    for (int i = 0; i < count; i++) {
        const char *program = basename(words[i]);
        if (strcmp(program, "torchrun") == 0)
            return i + 1;
        if (text_starts_with(program, "python")) {
            while (++i < count && words[i][0] == '-')
                ;
            return i < count && is_one_of(basename(words[i]), torchrun_names) ? i + 1 : 0;
        }
        if (!is_one_of(basename(words[0]), wrappers))
            break;
    }
    return 0;
}

/* `address` is HOST or HOST:PORT. */
static bool is_loopback(const char *address)
{
    char host[INET_ADDRSTRLEN];
    return text_trim(host, sizeof host, address, strcspn(address, ":")) &&
           (strcasecmp(host, "localhost") == 0 || network_is_loopback(host));
}

/* With an address of its own, it may expect the nodes of other steps too. */
static bool has_other_size(const char *nodes, const char *address, uint32_t tasks)
{
    uint32_t size;
    return text_number(nodes, 1, UINT32_MAX, &size) &&
           (size < tasks || (size > tasks && !*address));
}

/* Reads torchrun's own flags, which end at the script. */
static enum command classify_torchrun(int count, char *const *words, uint32_t tasks)
{
    const char *backend = "static", *endpoint = "", *master = "", *nodes = "";
    bool first_node = false;
    for (int i = 0; i < count && words[i][0] == '-'; i++) {
        char flag[32];
        size_t length = words[i][1] == '-' ? strcspn(words[i], "=") : strnlen(words[i], 2);
        text_trim(flag, sizeof flag, words[i], length);
        for (char *c = flag; (c = strchr(c, '_'));)
            *c = '-';
        const char *value = words[i] + length;
        if (*value)
            value += *value == '=';
        else if (!is_one_of(flag, switches) && i + 1 < count)
            value = words[++i];
        if (strcmp(flag, "--standalone") == 0)
            return COMMAND_TORCHRUN_STANDALONE;
        /* argparse accepts any abbreviation that is unique. */
        if (text_starts_with(flag, "--rdzv-b"))
            backend = value;
        if (text_starts_with(flag, "--rdzv-e"))
            endpoint = value;
        if (text_starts_with(flag, "--master-a"))
            master = value;
        if (text_starts_with(flag, "--nn"))
            nodes = value;
        if (text_starts_with(flag, "--nod"))
            first_node = strcmp(value, "0") == 0;
    }
    if (strcmp(backend, "c10d") == 0 && !*endpoint)
        return COMMAND_TORCHRUN_NO_ENDPOINT;
    if (strcmp(backend, "c10d") == 0 && is_loopback(endpoint))
        return COMMAND_TORCHRUN_LOOPBACK;
    if (strcmp(backend, "static") != 0)
        return COMMAND_TORCHRUN;
    const char *address = *endpoint ? endpoint : master;
    if (has_other_size(nodes, address, tasks))
        return COMMAND_TORCHRUN_OTHER_SIZE;
    if (is_loopback(address))
        return COMMAND_TORCHRUN_LOOPBACK;
    return first_node ? COMMAND_TORCHRUN_FIRST_NODE : COMMAND_TORCHRUN;
}

enum command command_classify(int count, char *const *words, uint32_t tasks)
{
    int first = find_torchrun(count, words);
    if (first)
        return classify_torchrun(count - first, words + first, tasks);
    for (int i = 0; i < count; i++)
        for (const char *const *hint = launcher_hints; *hint; hint++)
            if (strstr(words[i], *hint))
                return COMMAND_LAUNCHER;
    return COMMAND_PLAIN;
}
