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

struct job {
    const char *number, *name; /* which differ for 123_4 and 123+1 */
};

struct step {
    char id[24], job[16];
    char component[32]; /* srun's flag for it, in a heterogeneous job */
    char first_node[NODE_NAME_SIZE], last_node[NODE_NAME_SIZE];
    struct child askers[2];
    int asker_count;
};

struct steps {
    struct step at[STEPS_MOST];
    size_t count;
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

/* Watchers and srun know an array's job by its own number, and a heterogeneous job by its first. */
static void add_steps(const struct job *job, const char *wanted, struct steps *steps)
{
    const char *plus = strchr(job->name, '+');
    char *text =
        ask_squeue((const char *[]){"squeue", "-h", "-s", "-j", job->number, "-o", "%i %N", NULL});
    for (char *cursor = text, *nodes;
         steps->count < STEPS_MOST && (nodes = strsep(&cursor, "\n"));) {
        char *id = strsep(&nodes, " "), *owner = strsep(&id, ".");
        uint32_t number;
        /* An array's last job has the number of them all. */
        if (!nodes || !id || (strcmp(owner, job->name) != 0 && strcmp(owner, job->number) != 0))
            continue;
        /* Leaves out batch and extern. */
        id[strcspn(id, "+")] = '\0';
        if (!text_number(id, 0, INT32_MAX, &number) || (wanted && strcmp(wanted, id) != 0))
            continue;
        struct step *step = &steps->at[steps->count], *twin = steps->at;
        const char *own = plus ? job->name : job->number;
        *step = (struct step){0};
        text_trim(step->job, sizeof step->job, own, strcspn(own, "+"));
        text_append(step->id, sizeof step->id, "%s.%u", step->job, number);
        if (plus)
            text_append(step->component, sizeof step->component, "--het-group=%s", plus + 1);
        hostlist_each(nodes, note_node, step);
        /* A step is listed once for each of its components. */
        while (strcmp(twin->id, step->id) != 0)
            twin++;
        steps->count += twin == step;
    }
    free(text);
}

/* squeue lists all components of a heterogeneous job, whichever is asked for. */
static bool is_meant(const struct job *job, const char *given)
{
    size_t length = strcspn(job->name, "+");
    return !job->name[length] || strcmp(given, job->name) == 0 || strcmp(given, job->number) == 0 ||
           (strlen(given) == length && strncmp(given, job->name, length) == 0);
}

static void list_steps(const char *given, const char *wanted, struct steps *steps)
{
    struct problem problem = {""};
    char *text = ask_squeue((const char *[]){"squeue", "-hr", "-j", given, "-o", "%A %U %i", NULL});
    bool has_several = strchr(text, '\n') != strrchr(text, '\n');
    if (!*text)
        fail(&problem, "there is no job %s in the queue", given);
    for (char *cursor = text, *line; !*problem.text && (line = strsep(&cursor, "\n"));) {
        const char *number = strsep(&line, " "), *user = strsep(&line, " ");
        struct job job = {number, line};
        if (!job.name || !is_meant(&job, given))
            continue;
        if (has_several && strchr(job.name, '_'))
            fail(&problem, "%s is an array: name one of its jobs, as in %s", given, job.name);
        else if (strtoul(user, NULL, 10) != getuid())
            fail(&problem, "job %s is another user's", given);
        else
            add_steps(&job, wanted, steps);
    }
    if (*problem.text)
        quit(EXIT_FAILURE, &problem);
    free(text);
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
                           *step->component ? step->component : "--quiet",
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
    static struct steps all;
    struct step *steps = all.at;
    struct problem problem;
    char given[64], *wanted = given;
    if (!text_trim(given, sizeof given, target, strlen(target)) || !strchr("123456789", *given) ||
        !*given || given[strspn(given, "0123456789_+.")]) {
        fail(&problem, "'%.64s' is no job: give its number, as in 1234 or 1234.0", target);
        quit(EXIT_USAGE, &problem);
    }
    strsep(&wanted, ".");
    drop_slurm_variables();
    list_steps(given, wanted, &all);
    size_t count = all.count, shown = 0;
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
