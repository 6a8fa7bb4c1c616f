#include "spank/slurm/typos.h"

#include "spank/slurm/invocation.h"
#include "spank/step/options.h"

#include <argz.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACES " \t\r\n"

/* getopt_long takes any abbreviation that is unique. */
static bool is_mistyped(const char *word)
{
    if (strncasecmp(word, "--ddp", 5) != 0)
        return false;
    size_t length = strcspn(word + 2, "=");
    int matches = 0;
    for (int id = 0; id < OPTION_COUNT; id++)
        matches += strncmp(word + 2, options_help[id].name, length) == 0;
    return matches == 0 || (matches > 1 && length > strlen("ddp"));
}

static bool explain_word(const char *word)
{
    if (!is_mistyped(word))
        return false;
    char names[256] = "";
    for (int id = 0; id < OPTION_COUNT; id++)
        text_append(names, sizeof names, "%s--%s", id ? ", " : "", options_help[id].name);
    fprintf(stderr, "ddp: error: %.64s is no option: choose from %s\n", word, names);
    return true;
}

static bool explain_directive(char *line)
{
    if (!text_starts_with(line, "#SBATCH"))
        return false;
    line += strlen("#SBATCH");
    for (const char *word; (word = strsep(&line, SPACES)) && *word != '#';)
        if (explain_word(word))
            return true;
    return false;
}

/* Directives end at the script's first command. A pipe has been read already. */
static bool explain_script(const char *path)
{
    struct stat status;
    FILE *script = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!script)
        return false;
    char line[4096];
    bool is_script = fgets(line, sizeof line, script) && text_starts_with(line, "#!");
    bool found = false;
    while (is_script && !found && fgets(line, sizeof line, script) &&
           strchr("#", line[strspn(line, SPACES)]))
        found = explain_directive(line);
    fclose(script);
    return found;
}

void typos_explain(void)
{
    struct words arguments;
    struct problem ignored;
    bool is_sbatch = strcmp(program_invocation_short_name, "sbatch") == 0;
    invocation_read("cmdline", &arguments, &ignored);
    /* Only the word that getopt stopped at: a program's own flag, such as --ddp-backend, is right.
     */
    int position = 0;
    for (const char *word = NULL; (word = argz_next(arguments.text, arguments.size, word));)
        if ((++position == optind && explain_word(word)) || (is_sbatch && explain_script(word)))
            break;
    free(arguments.text);
}
