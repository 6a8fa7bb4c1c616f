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

struct word invocation_find(bool (*matches)(const char *word))
{
    struct words arguments;
    struct problem ignored;
    const char *word = NULL;
    invocation_read("cmdline", &arguments, &ignored);
    while ((word = argz_next(arguments.text, arguments.size, word)) && !matches(word))
        ;
    struct word found;
    text_copy(found.text, sizeof found.text, word ? word : "");
    free(arguments.text);
    return found;
}

static char **to_array(const struct words *words)
{
    char **array = calloc(argz_count(words->text, words->size) + 1, sizeof *array);
    if (array)
        argz_extract(words->text, words->size, array);
    return array;
}

void invocation_repeat(const struct words *environment, struct problem *problem)
{
    struct words arguments;
    if (invocation_read("cmdline", &arguments, problem)) {
        char **argv = to_array(&arguments), **envp = to_array(environment), program[PATH_MAX];
        /* By its real name, or ps would show a process called "exe". */
        if (argv && envp && realpath("/proc/self/exe", program))
            execve(program, argv, envp);
        fail(problem, "cannot start srun again: %m");
        free(argv);
        free(envp);
    }
    free(arguments.text);
}
