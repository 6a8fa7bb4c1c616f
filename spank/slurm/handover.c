#include "spank/slurm/handover.h"

#include "spank/slurm/invocation.h"
#include "spank/step/no_kill.h"
#include "spank/step/watch_orders.h"
#include "spank/watch/start.h"

#include <argz.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OWN_WORDS = 6 };

static bool has_flag(const char *start)
{
    int count;
    char *const *words = invocation_arguments(&count);
    for (int i = 1; i < optind && i < count; i++)
        if (text_starts_with(words[i], start))
            return true;
    return false;
}

static bool is_colon(const char *word)
{
    return strcmp(word, ":") == 0;
}

static void locate_retry(char *path)
{
    struct watch_program watcher;
    watch_locate(&watcher, WATCH_FROM_PLUGIN);
    close(watcher.root);
    *basename(watcher.path) = '\0';
    text_append(path, PATH_MAX, "%sddp-retry", watcher.path);
}

/* Copies srun's arguments, with "--" before the program: only srun knows its plugins' flags. After
 * a colon, optind counts from there. */
static void copy_arguments(const char **to, char *const *words, int count)
{
    bool marks = !invocation_find(is_colon).text[0] && strcmp(words[optind - 1], "--") != 0;
    for (int i = 1; i < count; i++) {
        if (marks && i == optind)
            *to++ = "--";
        *to++ = words[i];
    }
}

static bool become_retry(const struct options *options, char *const *words, int count,
                         struct problem *problem)
{
    char retry[PATH_MAX] = "", srun[PATH_MAX], restarts[32] = "", spares[32] = "";
    char events[PATH_MAX + 16] = "";
    struct words environment;
    locate_retry(retry);
    text_append(restarts, sizeof restarts, "--ddp-restarts=%u", options->restarts);
    text_append(spares, sizeof spares, "--ddp-spares=%u", options->spares);
    text_append(events, sizeof events, "--ddp-events=%s", options->events);
    /* Not the present environment, to which srun has added. */
    bool is_read = invocation_read("environ", &environment, problem);
    const char **line = calloc((size_t)count + OWN_WORDS + 1, sizeof *line), **word = line;
    char **variables = calloc(argz_count(environment.text, environment.size) + 1, sizeof *line);
    if (is_read && line && variables && realpath("/proc/self/exe", srun)) {
        *word++ = retry;
        *word++ = "--ddp";
        *word++ = spares;
        if (options->has_restarts)
            *word++ = restarts;
        if (*options->events)
            *word++ = events;
        *word++ = srun;
        copy_arguments(word, words, count);
        argz_extract(environment.text, environment.size, variables);
        execve(retry, (char *const *)line, variables);
    }
    if (is_read)
        fail(problem, "--ddp-restarts needs %.512s: %m", retry);
    free(line);
    free(variables);
    free(environment.text);
    return false;
}

bool handover_to_retry(const struct options *options, struct problem *problem)
{
    int count;
    if (!options->on && options->restarts && has_flag("--ddp-restarts") && !has_flag("--ddp="))
        fputs("ddp: warning: this step will not be restarted: --ddp-restarts needs --ddp\n",
              stderr);
    if (getenv(RETRY_VARIABLE) || !options->on || (!options->restarts && !options->spares))
        return true;
    char *const *words = invocation_arguments(&count);
    if (!count)
        return fail(problem, "--ddp-restarts cannot read srun's command line from /proc");
    /* salloc's shell inherits the job's options. */
    return has_flag("--interactive") || become_retry(options, words, count, problem);
}

void handover_note_no_kill(void)
{
    if (invocation_find(no_kill_is_flag).text[0])
        setenv(NO_KILL_VARIABLE, "1", true);
    else
        unsetenv(NO_KILL_VARIABLE);
}
