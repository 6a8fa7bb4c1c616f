#include "tests/faults/script.h"

#include "libcoll/base/util.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int rank = -1;
static char **arguments;

/* On a busy machine some ranks start seconds late, which must not use up a short timeout. The
 * launcher's pipe ends once all have closed it. */
static void start_together(void)
{
    char *ends = getenv("START_LINE");
    if (!ends || !*ends)
        return;
    int reading = (int)strtol(ends, &ends, 10);
    close((int)strtol(ends, NULL, 10));
    promise(read(reading, &(char){0}, 1) == 0, "the ranks start together");
    close(reading);
}

void script_begin(int argc, char **argv)
{
    static const char *const names[] = {"SLURM_PROCID", "PMIX_RANK", "RANK"};
    arguments = argv + (argc > 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        rank = value ? (int)strtol(value, NULL, 10) : rank;
    }
    start_together();
}

const char *text(const char *name, const char *otherwise)
{
    size_t length = strlen(name);
    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=')
            return *argument + length + 1;
    return otherwise;
}

long number(const char *name, const char *otherwise)
{
    return strtol(text(name, otherwise), NULL, 10);
}

bool is(const char *name, const char *value)
{
    return strcmp(text(name, ""), value) == 0;
}

void say(const char *event, const char *detail)
{
    dprintf(STDOUT_FILENO, "rank %d %s %.4f %s\n", rank, event, clock_seconds(), detail);
}

void promise(bool kept, const char *what)
{
    if (!kept) {
        say("broken", what);
        exit(2);
    }
}

void strike(int signal, double delay)
{
    timer_t timer;
    long nanoseconds = (long)(delay * 1e9);
    struct itimerspec when = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    if (nanoseconds == 0)
        raise(signal);
    else if (timer_create(CLOCK_MONOTONIC,
                          &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal},
                          &timer) == 0)
        timer_settime(timer, 0, &when, NULL);
}
