#include "spank/slurm/hub_side.h"

#include "spank/base/clock.h"
#include "spank/base/ports.h"
#include "spank/slurm/invocation.h"
#include "spank/watch/start.h"

#include <argz.h>
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAST_WORDS_PATIENCE = 5 * SECOND };

static struct {
    int listener, lifeline;
    pid_t process;
    struct retry_contact retry;
} hub = {.listener = -1, .lifeline = -1};

static void warn(const struct problem *problem)
{
    fprintf(stderr, "ddp: warning: this step is not watched: %s\n", problem->text);
}

/* slurmstepd waits for each such task itself to stop at its exec. */
static bool is_under_parallel_debugger(void)
{
    const int *flag = dlsym(RTLD_DEFAULT, "MPIR_being_debugged");
    return flag && *flag;
}

void hub_side_prepare(struct ticket *ticket, const struct site *site, uint32_t low, uint32_t high)
{
    static bool is_prepared;
    struct problem problem;
    if (!is_prepared && !is_under_parallel_debugger()) {
        retry_contact_read(getenv(RETRY_VARIABLE), &hub.retry);
        if ((hub.listener = ports_listen(low, high, &ticket->terms.port, &problem)) < 0)
            warn(&problem);
    }
    is_prepared = true;
    watch_terms_fill(&ticket->terms, &ticket->options, site, &hub.retry);
}

/* The value of -K, which may follow other short flags, or NULL if the word is something else. */
static const char *kill_flag_value(const char *word)
{
    size_t length = strcspn(word, "=");
    if (length >= strlen("--ki") && strncmp(word, "--kill-on-bad-exit", length) == 0)
        return word + length + (word[length] == '=');
    if (*word != '-')
        return NULL;
    word += 1 + strspn(word + 1, "EHlOQsuvXZ");
    return *word == 'K' ? word + 1 : NULL;
}

static enum on_failure choose_on_failure(const struct site *site, int command_length)
{
    struct words arguments;
    struct problem ignored;
    const char *word = NULL, *value = getenv("SLURM_KILL_BAD_EXIT");
    invocation_read("cmdline", &arguments, &ignored);
    int flags = (int)argz_count(arguments.text, arguments.size) - command_length;
    while (flags-- > 0 && (word = argz_next(arguments.text, arguments.size, word)))
        value = kill_flag_value(word) ? kill_flag_value(word) : value;
    enum on_failure choice = site->kill_on_bad_exit ? ON_FAILURE_END : ON_FAILURE_LEAVE;
    if (value)
        choice = *value && strtol(value, NULL, 10) == 0 ? ON_FAILURE_GO_ON : ON_FAILURE_LEAVE;
    free(arguments.text);
    return hub.retry.port ? ON_FAILURE_END : choice;
}

void hub_side_launch(const struct ticket *ticket, const struct site *site, const char *step,
                     int command_length)
{
    static struct watch_program program;
    struct problem problem;
    int pair[2];
    if (hub.listener < 0)
        return;
    struct watch_orders orders = {
        .terms = ticket->terms,
        .retry = hub.retry,
        .srun_host = "127.0.0.1",
        .listener = (uint32_t)hub.listener,
        .on_failure = choose_on_failure(site, command_length),
    };
    text_copy(orders.token, sizeof orders.token, ticket->token);
    text_copy(orders.step, sizeof orders.step, step);
    watch_locate(&program, WATCH_FROM_PLUGIN);
    bool started = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 ||
                   fail(&problem, "cannot make a socket pair: %m");
    if (started) {
        hub.lifeline = pair[0];
        orders.lifeline = (uint32_t)pair[1];
        started =
            watch_start_hub(&program, &orders, ticket->options.events, &hub.process, &problem);
        close(pair[1]);
    }
    if (!started) {
        warn(&problem);
        hub_side_finish();
    }
    close(program.root);
}

void hub_side_finish(void)
{
    if (hub.process) {
        send(hub.lifeline, "", 1, MSG_NOSIGNAL);
        poll(&(struct pollfd){.fd = hub.lifeline, .events = POLLIN}, 1, LAST_WORDS_PATIENCE);
        waitpid(hub.process, NULL, WNOHANG);
    }
    /* Also reaches the copy in the process that srun forks to watch over it. */
    if (hub.listener >= 0) {
        shutdown(hub.listener, SHUT_RDWR);
        close(hub.listener);
    }
    if (hub.lifeline >= 0)
        close(hub.lifeline);
    hub.listener = hub.lifeline = -1;
    hub.process = 0;
}
