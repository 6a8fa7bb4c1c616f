#include "spank/step/traits.h"

#include "spank/base/text.h"
#include "spank/step/launch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEPARATORS " \t\r\n\"'`;&|()=\\"

enum { SCRIPT_MOST = 32 * 1024 };

static const char *const shells[] = {"sh",   "bash", "dash", "zsh",    "ksh", "csh",
                                     "tcsh", "fish", "tmux", "screen", NULL};
static const char *const master_flags[] = {"--master_addr",     "--master-addr",
                                           "--rdzv_endpoint",   "--rdzv-endpoint",
                                           "--main_process_ip", NULL};
static const char *const runtimes[] = {"apptainer", "singularity", NULL};
static const char *const wrappers[] = {"env",   "apptainer",  "singularity", "conda",
                                       "mamba", "micromamba", "pixi",        NULL};
static const char *const cleaning_flags[] = {"--cleanenv", "--containall", "--compat", NULL};

static bool is_one_of(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list != NULL;
}

static bool cleans(const char *word)
{
    bool is_cluster = word[0] == '-' && word[1] != '-' && strlen(word) <= 5;
    return is_one_of(word, cleaning_flags) || (is_cluster && strpbrk(word, "eC"));
}

/* Adds the traits of a line's words, up to a comment. */
static uint32_t scan(const char *line, size_t length, uint32_t traits)
{
    for (size_t at = 0; at < length && line[at] != '#';) {
        char word[256];
        size_t size = strcspn(line + at, SEPARATORS);
        text_trim(word, sizeof word, line + at, size);
        at += size + 1;
        if (launch_is_named(word))
            traits |= TRAIT_LAUNCHER;
        else if (is_one_of(basename(word), runtimes))
            traits |= TRAIT_CONTAINER;
        else if (strcmp(basename(word), "ddp-ray") == 0)
            traits |= TRAIT_COUNTS_GPUS;
        else if (is_one_of(word, master_flags))
            traits |= TRAIT_OWN_MASTER;
        else if (traits & TRAIT_CONTAINER && cleans(word))
            traits |= TRAIT_CLEAN_CONTAINER;
    }
    return traits;
}

static uint32_t scan_lines(const char *text, uint32_t traits)
{
    uint32_t launches = launch_scan_script(text);
    traits |= (launches & SCRIPT_LAUNCHES_ALONE ? TRAIT_ALONE : 0) |
              (launches & SCRIPT_LAUNCHES_OTHERWISE ? TRAIT_JOINED : 0);
    while (*text) {
        size_t length = strcspn(text, "\n");
        traits = scan(text, length, traits);
        text += length + (text[length] == '\n');
    }
    return traits;
}

static bool starts_shell(const char *text)
{
    char line[128], *rest = line;
    text_trim(line, sizeof line, text, strcspn(text, "\n"));
    for (const char *word; text_starts_with(text, "#!") && (word = strsep(&rest, " \t"));)
        if (is_one_of(basename(word), shells))
            return true;
    return false;
}

/* Only a regular file: a pipe's text is the shell's. */
static uint32_t scan_script(const char *path, bool is_for_shell, uint32_t traits)
{
    static char text[SCRIPT_MOST];
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(is_for_shell || status.st_mode & S_IXUSR))
        return traits;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return traits;
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    return is_for_shell || starts_shell(text) ? scan_lines(text, traits) : traits;
}

/* As in `apptainer shell IMAGE` and `env NAME=VALUE bash -l`. */
static bool wraps_bare_shell(int count, char *const *words)
{
    int last = count - 1;
    while (last > 0 && words[last][0] == '-')
        last--;
    return last > 0 && is_one_of(basename(words[0]), wrappers) &&
           (strcmp(words[1], "shell") == 0 || is_one_of(basename(words[last]), shells));
}

static bool runs_script(int count, char *const *words)
{
    struct stat status;
    return count > 1 && stat(words[1], &status) == 0 && S_ISREG(status.st_mode);
}

/* Several tasks that are given a command are ranks, even at a terminal. So are those that read
 * their commands from a pipe. */
static bool is_interactive(int count, char *const *words, bool has_terminal, bool alone)
{
    bool bare = true, asked = false;
    for (int i = 1; i < count; i++) {
        bare &= words[i][0] == '-';
        asked |= strcmp(words[i], "-i") == 0;
    }
    if (!is_one_of(basename(words[0]), shells))
        return has_terminal && wraps_bare_shell(count, words);
    return has_terminal ? bare || (alone && !runs_script(count, words)) : bare && asked && alone;
}

uint32_t traits_of(int count, char *const *words, bool has_terminal, bool alone)
{
    if (count < 1)
        return 0;
    if (is_interactive(count, words, has_terminal, alone))
        return TRAIT_SHELL;
    uint32_t traits = is_one_of(basename(words[0]), runtimes) ? TRAIT_CONTAINER_FIRST : 0;
    bool is_for_shell = false;
    for (int i = 0; i < count; i++) {
        traits = scan_lines(words[i], traits);
        if (strstr(words[i], "DDP_GPU") || strstr(words[i], "NODE_RANK"))
            traits |= TRAIT_COUNTS_GPUS;
        if (words[i][0] == '-')
            continue;
        traits = scan_script(words[i], is_for_shell, traits);
        is_for_shell = is_one_of(basename(words[i]), shells);
    }
    return traits;
}

bool traits_keep_to_node(uint32_t traits)
{
    return (traits & (TRAIT_ALONE | TRAIT_JOINED)) == TRAIT_ALONE;
}

uint32_t traits_listed_gpus(int count, char *const *words)
{
    static const char assignment[] = "CUDA_VISIBLE_DEVICES=";
    for (int i = 0; i < count; i++) {
        const char *list = strstr(words[i], assignment);
        if (!list)
            continue;
        char items[128];
        list += strlen(assignment);
        list += strspn(list, "\"'");
        size_t length = strspn(list, "0123456789,");
        if (strchr(SEPARATORS, list[length]) && text_trim(items, sizeof items, list, length))
            return text_count_items(items);
    }
    return 0;
}
