#include "spank/slurm/client_side.h"

#include "spank/base/clock.h"
#include "spank/base/ports.h"
#include "spank/exchange/server.h"
#include "spank/slurm/absentees.h"
#include "spank/slurm/handover.h"
#include "spank/slurm/hub_side.h"
#include "spank/slurm/implied.h"
#include "spank/slurm/invocation.h"
#include "spank/slurm/typos.h"
#include "spank/step/ledger.h"
#include "spank/step/retry_terms.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After a failure, how long the tasks get to leave by themselves. */
enum { FAILURE_GRACE = 2 * SECOND };

static struct {
    struct site site;
    struct problem site_problem;
    struct ticket ticket;
    pid_t process; /* not one of its forks, and 0 in slurmstepd */
    bool options_read;
    int listener;
    char implied[256];
    slurm_step_id_t step;
    struct attendance attendance;
    bool failed;
    struct roster *roster;
    struct server *server;
    pthread_t thread;
} client = {.listener = -1};

static _Noreturn void refuse(const struct problem *problem)
{
    fprintf(stderr, "ddp: error: %s\n", problem->text);
    exit(EXIT_FAILURE);
}

/* srun reads the job's options again for each component, over the flags of the one before. */
static bool is_inherited_again(enum option_id id, const char *value)
{
    return client.options_read && value && value == getenv(options_variable(id).text);
}

static bool may_cancel(const char *word)
{
    struct options options = {.on = true};
    struct problem ignored;
    return text_starts_with(word, "--ddp=") &&
           options_set(&options, OPTION_DDP, word + strlen("--ddp="), &ignored) && !options.on;
}

static int on_option(int id, const char *value, int remote)
{
    struct problem problem;
    if (remote || is_inherited_again(id, value))
        return 0;
    if (!options_set(&client.ticket.options, id, value, &problem))
        refuse(&problem);
    /* The earlier srun starts over, the less it does twice, such as reading a pipe. */
    if (spank_context() == S_CTX_LOCAL && id == OPTION_DDP && !*client.site_problem.text &&
        !invocation_find(may_cancel).text[0] &&
        !implied_restart(&client.site, &client.ticket.options, false, &problem))
        refuse(&problem);
    return 0;
}

void client_side_register(spank_t spank, int count, char **arguments)
{
    if (!spank_remote(spank)) {
        client.process = getpid();
        site_parse(&client.site, count, arguments, &client.site_problem);
    }
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_help *help = &options_help[id];
        struct spank_option option = {help->name,      help->value, help->help,
                                      help->has_value, id,          on_option};
        spank_option_register(spank, &option);
        /* Like its other flags, a job's are not those of the jobs that it submits. */
        if (spank_context() == S_CTX_ALLOCATOR && getenv("SLURM_JOB_ID"))
            unsetenv(options_variable(id).text);
    }
}

/* Now, because each component's environment is copied before the step is launched. */
static bool issue_ticket(struct problem *problem)
{
    struct ticket *ticket = &client.ticket;
    const uint16_t *range = slurm_conf.srun_port_range;
    char line[LINE_SIZE];
    ticket->version = EXCHANGE_VERSION;
    ticket->timeout = client.site.timeout;
    if (client.listener < 0) {
        client.listener =
            ports_listen(range ? range[0] : 0, range ? range[1] : 0, &ticket->port, problem);
        if (client.listener < 0 || !text_random(ticket->token, sizeof ticket->token, problem))
            return false;
    }
    hub_side_prepare(ticket, &client.site, range ? range[0] : 0, range ? range[1] : 0);
    ticket_write(ticket, line);
    return setenv(TICKET_VARIABLE, line, true) == 0 || fail(problem, "out of memory");
}

/* sbatch has copied the script's environment, options included, by the second component. */
static void warn_of_late_options(void)
{
    static struct options earlier;
    const struct options *now = &client.ticket.options;
    if (client.options_read &&
        (now->on != earlier.on || now->explain != earlier.explain ||
         now->profiles != earlier.profiles || now->port != earlier.port ||
         strcmp(now->net, earlier.net) != 0 || now->watch != earlier.watch ||
         now->hang_limit != earlier.hang_limit || strcmp(now->events, earlier.events) != 0 ||
         now->restarts != earlier.restarts || now->spares != earlier.spares))
        fputs("ddp: warning: only the first component's --ddp options reach the job's steps. "
              "Give them there, or on the srun line\n",
              stderr);
    earlier = *now;
}

/* Since Slurm 26.05. getopt_long takes any abbreviation that is unique. */
static bool leaves_no_srun(void)
{
    int count;
    char *const *words = invocation_arguments(&count);
    for (int i = 1; i < optind && i < count; i++)
        if (strlen(words[i]) >= strlen("--as") && text_starts_with("--async", words[i]))
            return true;
    return false;
}

void client_side_prepare(void)
{
    struct problem problem;
    if (spank_context() == S_CTX_LOCAL)
        retry_terms_lend(getenv(RETRY_VARIABLE), &client.ticket.options);
    bool on = client.ticket.options.on;
    if (strcmp(program_invocation_short_name, "sbatch") == 0)
        warn_of_late_options();
    client.options_read = true;
    ledger_undo(&environment_own);
    if (on && *client.site_problem.text)
        refuse(&client.site_problem);
    if (on && spank_context() == S_CTX_ALLOCATOR)
        handover_note_no_kill();
    if (spank_context() != S_CTX_LOCAL)
        return;
    if (on && leaves_no_srun())
        refuse(&(struct problem){"--ddp needs srun to keep running, and --async ends it. Drop "
                                 "--async, or use --ddp=off with ddp-run before the program"});
    unsetenv(TICKET_VARIABLE);
    if (!handover_to_retry(&client.ticket.options, &problem) ||
        !implied_restart(&client.site, &client.ticket.options, true, &problem) ||
        (on && !issue_ticket(&problem)))
        refuse(&problem);
}

static void *serve(void *unused)
{
    while (roster_verdict(client.roster) != VERDICT_FAILED) {
        if (!server_step(client.server,
                         roster_verdict(client.roster) == VERDICT_PENDING ? 250 : -1))
            return unused;
        absentees_look(&client.attendance, client.roster);
    }
    for (int64_t end = clock_now() + FAILURE_GRACE; clock_now() < end;)
        if (!server_step(client.server, 100))
            return unused;
    /* A node without the plugin runs its tasks regardless. srun kills its step on SIGTERM. */
    kill(getpid(), SIGTERM);
    while (server_step(client.server, -1))
        ;
    return unused;
}

/* SPANK does not tell srun the step's nodes. This is our only call to slurmctld, and it is made
 * only when no node has been heard from for a long time. */
static void name_nodes(char *names, size_t size)
{
    slurm_step_layout_t *layout = slurm_job_step_layout_get(&client.step);
    if (layout && layout->node_list)
        text_copy(names, size, layout->node_list);
    if (layout)
        slurm_job_step_layout_free(layout);
}

static bool start_server(struct problem *problem)
{
    implied_describe(&client.site, client.implied, sizeof client.implied);
    struct roster_config roster = {stderr, client.ticket.options.explain, client.implied};
    if (!(client.roster = roster_create(&roster, problem)))
        return false;
    struct server_config config = {
        .listener = client.listener,
        .ticket = &client.ticket,
        .roster = client.roster,
        .log = stderr,
        .name_nodes = name_nodes,
        .attendance = &client.attendance,
        .to_check = "that spank_ddp.so is in plugstack.conf there, and that it can reach srun",
        .slow_cure = "A prolog, a container's import or a file system holds it up. Import the "
                     "image beforehand, or ask the cluster's administrator for a longer timeout="};
    absentees_watch_status();
    struct server *server = server_create(&config, problem);
    if (!server)
        return false;
    /* Signals are srun's. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    client.server = server;
    int error = pthread_create(&client.thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        client.server = NULL;
        server_destroy(server);
    }
    return !error || fail(problem, "cannot start a thread: %s", strerror(error));
}

void client_side_launch(spank_t spank)
{
    struct problem problem;
    if (client.listener < 0)
        return;
    client.step.step_het_comp = NO_VAL;
    spank_get_item(spank, S_JOB_ID, &client.step.job_id);
    spank_get_item(spank, S_JOB_STEPID, &client.step.step_id);
    /* salloc's shell is such a step, and inherits the job's --ddp. */
    if (!client.ticket.options.on || client.step.step_id > SLURM_MAX_NORMAL_STEP_ID) {
        client_side_finish();
        return;
    }
    char step[24] = "", **command;
    int command_length = 0;
    spank_get_item(spank, S_JOB_ARGV, &command_length, &command);
    text_append(step, sizeof step, "%u.%u", client.step.job_id, client.step.step_id);
    hub_side_launch(&client.ticket, &client.site, step, command_length);
    if (!start_server(&problem))
        refuse(&problem);
}

/* No hook is sure to run when Slurm's parser exits, or runs after all other plugins'. */
__attribute__((destructor)) static void say_last_words(void)
{
    if (client.process == getpid() && !client.options_read)
        typos_explain();
    if (client.process == getpid() && client.failed)
        absentees_deny_success();
}

void client_side_finish(void)
{
    if (client.listener < 0 || client.process != getpid())
        return;
    hub_side_finish();
    /* Wakes the thread, and reaches the copy in the process that srun forks to watch over it. */
    shutdown(client.listener, SHUT_RDWR);
    if (client.server) {
        pthread_join(client.thread, NULL);
        server_abandon(client.server);
        client.failed = roster_verdict(client.roster) == VERDICT_FAILED;
    }
    server_destroy(client.server);
    roster_destroy(client.roster);
    attendance_clear(&client.attendance);
    close(client.listener);
    client.listener = -1;
}
