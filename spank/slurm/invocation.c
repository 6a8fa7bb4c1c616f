#include "spank/slurm/invocation.h"

#include <argz.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool invocation_read(const char *name, struct words *words, struct problem *problem)
{
    char path[32] = "", *word = NULL;
    size_t size = 0;
    *words = (struct words){0};
    text_append(path, sizeof path, "/proc/self/%s", name);
    FILE *file = fopen(path, "re");
    bool done = file != NULL;
    while (done && getdelim(&word, &size, '\0', file) > 0)
        done = argz_add(&words->text, &words->size, word) == 0;
    if (!done || !feof(file))
        done = fail(problem, "cannot read %s: %m", path);
    if (file)
        fclose(file);
    free(word);
    return done;
}

static char **to_array(const struct words *words)
{
    char **array = calloc(argz_count(words->text, words->size) + 1, sizeof *array);
    if (array)
        argz_extract(words->text, words->size, array);
    return array;
}

char *const *invocation_arguments(int *count)
{
    static char **array, *none[] = {NULL};
    static struct words arguments;
    struct problem ignored;
    if (!array && invocation_read("cmdline", &arguments, &ignored))
        array = to_array(&arguments);
    *count = array ? (int)argz_count(arguments.text, arguments.size) : 0;
    return array ? array : none;
}

struct word invocation_find(bool (*matches)(const char *word))
{
    int count;
    char *const *word = invocation_arguments(&count);
    while (*word && !matches(*word))
        word++;
    struct word found;
    text_copy(found.text, sizeof found.text, *word ? *word : "");
    return found;
}

void invocation_repeat(const struct words *environment, struct problem *problem)
{
    int count;
    char *const *argv = invocation_arguments(&count);
    char **envp = to_array(environment), program[PATH_MAX];
    /* By its real name, or ps would show a process called "exe". */
    if (count && envp && realpath("/proc/self/exe", program))
        execve(program, argv, envp);
    fail(problem, "cannot start srun again: %m");
    free(envp);
}
