/* ddp-stacks. Only a watcher knows its hub, so this runs itself again on a node of each step. */
#include "spank/base/child.h"
#include "spank/base/clock.h"
#include "spank/exchange/channel.h"
#include "spank/watch/beacon.h"

#include <getopt.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    STEPS_MOST = 64,
    /* Asking a second node as well gets past one that is lost. */
    SECOND_NODE_AFTER = 3 * SECOND / 2,
    PATIENCE = 15 * SECOND,
};

static const char usage[] =
    "Usage: ddp-stacks [--json] JOB[.STEP]\n\n"
    "Prints where each rank of your running job is, like with like, and whom the others wait for.\n"
    "The step must have been started by srun --ddp or ddp-run.\n";

struct step {
    char id[24], job[16];
    char first_node[NODE_NAME_SIZE], last_node[NODE_NAME_SIZE];
    struct child askers[2];
    int asker_count;
};

static _Noreturn void quit(int status, const struct problem *problem)
{
    fprintf(stderr, "ddp-stacks: %s\n", problem->text);
    exit(status);
}

/* Prints nothing for a step without a watcher, which is no failure of this srun. */
static int relay_picture(const char *step, bool as_json)
{
    struct watch_orders orders;
    struct greeting greeting = {.caller = as_json ? CALLER_WANTS_JSON : CALLER_WANTS_TEXT};
    struct channel hub;
    char block[LINE_SIZE];
    if (!beacon_ask(step, &orders))
        return EXIT_SUCCESS;
    text_copy(greeting.token, sizeof greeting.token, orders.token);
    greeting_write(&greeting, block);
    channel_connect(&hub, orders.hub_host, orders.terms.port);
    channel_send_line(&hub, block);
    struct pollfd watched = {.fd = hub.fd, .events = POLLIN};
    ssize_t count;
    if (channel_drain(&hub, PATIENCE))
        while (poll(&watched, 1, PATIENCE) > 0 && (count = read(hub.fd, block, sizeof block)) > 0)
            fwrite(block, 1, (size_t)count, stdout);
    channel_close(&hub);
    return EXIT_SUCCESS;
}

static char *ask_squeue(const char *const *words)
{
    struct child squeue;
    struct problem problem;
    if (!child_start(&squeue, words, &problem))
        quit(EXIT_FAILURE, &problem);
    char *text = child_finish(&squeue);
    if (!text)
        exit(EXIT_FAILURE);
    return text;
}

static void note_node(const char *name, void *context)
{
    struct step *step = context;
    text_copy(*step->first_node ? step->last_node : step->first_node, NODE_NAME_SIZE, name);
}

/* Watchers know a job by its number, also where people write 123_4 or 123+1. */
static void resolve_job(const char *given, char *job, size_t size)
{
    struct problem problem;
    char *text = ask_squeue((const char *[]){"squeue", "-h", "-j", given, "-o", "%A %U %i", NULL});
    char *cursor = text, *line, *chosen = NULL;
    size_t count = 0;
    while ((line = strsep(&cursor, "\n")) && *line) {
        const char *name = strrchr(line, ' ');
        count++;
        if (!chosen || (name && strcmp(name + 1, given) == 0))
            chosen = line;
    }
    if (!chosen)
        fail(&problem, "there is no job %s in the queue", given);
    else if (count > 1 && strchr(chosen, '_'))
        fail(&problem, "%s is an array: name one of its jobs, as in %s", given,
             strrchr(chosen, ' ') + 1);
    else if (strtoul(chosen + strcspn(chosen, " "), NULL, 10) != getuid())
        fail(&problem, "job %s is another user's", given);
    else if (text_trim(job, size, chosen, strcspn(chosen, " "))) {
        free(text);
        return;
    }
    quit(EXIT_FAILURE, &problem);
}

static size_t list_steps(const char *job, const char *wanted, struct step *steps)
{
    char *text = ask_squeue((const char *[]){"squeue", "-h", "-s", "-j", job, "-o", "%i %N", NULL});
    size_t count = 0;
    for (char *cursor = text, *line; count < STEPS_MOST && (line = strsep(&cursor, "\n"));) {
        char *nodes = line, *id = strsep(&nodes, " "), *number = strchr(id, '.');
        uint32_t step;
        /* Leaves out batch and extern, and all components of a step but the first. */
        if (!nodes || !number || (strchr(number, '+') && !strstr(number, "+0")))
            continue;
        number[strcspn(number, "+")] = '\0';
        if (!text_number(number + 1, 0, INT32_MAX, &step) ||
            (wanted && strcmp(wanted, number + 1) != 0))
            continue;
        steps[count] = (struct step){0};
        text_copy(steps[count].job, sizeof steps->job, job);
        text_append(steps[count].id, sizeof steps->id, "%s.%u", job, step);
        hostlist_each(nodes, note_node, &steps[count++]);
    }
    free(text);
    return count;
}

static void start_asker(struct step *step, const char *node, bool as_json)
{
    char self[PATH_MAX] = "ddp-stacks";
    struct problem problem;
    if (!realpath("/proc/self/exe", self))
        text_copy(self, sizeof self, "ddp-stacks");
    const char *words[] = {"srun",
                           "--quiet",
                           "--jobid",
                           step->job,
                           "--overlap",
                           "--nodes=1",
                           "--ntasks=1",
                           "--cpus-per-task=1",
                           "--gres=none",
                           "--mpi=none",
                           "--job-name=ddp-stacks",
                           "--chdir=/",
                           "--nodelist",
                           node,
                           self,
                           "--here",
                           step->id,
                           as_json ? "--json" : NULL,
                           NULL};
    if (!child_start(&step->askers[step->asker_count++], words, &problem))
        quit(EXIT_FAILURE, &problem);
}

/* The caller frees the text. NULL if no node answers. */
static char *collect(struct step *step, bool as_json)
{
    struct pollfd fds[2] = {{.fd = step->askers[0].output, .events = POLLIN},
                            {.fd = -1, .events = POLLIN}};
    char *text = NULL;
    int64_t end = clock_now() + PATIENCE;
    if (poll(fds, 1, SECOND_NODE_AFTER) == 1) {
        text = child_finish(&step->askers[0]);
        fds[0].fd = -1;
    }
    if ((!text || !*text) && *step->last_node) {
        start_asker(step, step->last_node, as_json);
        fds[1].fd = step->askers[1].output;
    }
    while ((!text || !*text) && (fds[0].fd >= 0 || fds[1].fd >= 0) && clock_now() < end &&
           poll(fds, 2, (int)(end - clock_now())) > 0) {
        int ready = fds[0].revents ? 0 : 1;
        free(text);
        text = child_finish(&step->askers[ready]);
        fds[ready].fd = -1;
    }
    for (int i = 0; i < step->asker_count; i++)
        if (fds[i].fd >= 0)
            kill(step->askers[i].process, SIGKILL);
    return text;
}

/* Those of a job that we run in would steer our srun and squeue. */
static void drop_slurm_variables(void)
{
    for (char **entry = environ; *entry;) {
        char name[256];
        text_trim(name, sizeof name, *entry, strcspn(*entry, "="));
        bool steers = (text_starts_with(name, "SLURM_") && !text_starts_with(name, "SLURM_CONF") &&
                       strcmp(name, "SLURM_JWT") != 0) ||
                      text_starts_with(name, "SRUN_") || text_starts_with(name, "SQUEUE_");
        if (!steers || !getenv(name) || unsetenv(name) != 0)
            entry++;
    }
}

static int print_pictures(const char *target, bool as_json)
{
    static struct step steps[STEPS_MOST];
    struct problem problem;
    char given[64], job[16], *wanted = given;
    if (!text_trim(given, sizeof given, target, strlen(target)) || !strchr("123456789", *given) ||
        !*given || given[strspn(given, "0123456789_+.")]) {
        fail(&problem, "'%.64s' is no job: give its number, as in 1234 or 1234.0", target);
        quit(EXIT_USAGE, &problem);
    }
    strsep(&wanted, ".");
    drop_slurm_variables();
    resolve_job(given, job, sizeof job);
    size_t count = list_steps(job, wanted, steps), shown = 0;
    for (size_t i = 0; i < count; i++)
        start_asker(&steps[i], steps[i].first_node, as_json);
    for (size_t i = 0; i < count; i++) {
        char *text = collect(&steps[i], as_json);
        if (text && *text && !as_json)
            printf("ddp: step %s\n", steps[i].id);
        shown += text && *text && fputs(text, stdout) >= 0;
        free(text);
    }
    if (shown)
        return EXIT_SUCCESS;
    fail(&problem,
         count ? "no watcher of %.64s answers. Was its step started by srun --ddp or ddp-run?"
               : "%.64s has no running step",
         target);
    quit(EXIT_FAILURE, &problem);
}

int main(int argc, char **argv)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'},
                                          {"here", no_argument, NULL, 'H'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    bool as_json = false, is_on_node = false;
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        as_json |= flag == 'j';
        is_on_node |= flag == 'H';
        if (flag == 'h' || flag == 'V')
            return fputs(flag == 'h' ? usage : "ddp-stacks " DDP_VERSION "\n", stdout) < 0;
        if (flag == '?')
            optind = argc;
    }
    if (optind != argc - 1) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    return is_on_node ? relay_picture(argv[optind], as_json)
                      : print_pictures(argv[optind], as_json);
}
