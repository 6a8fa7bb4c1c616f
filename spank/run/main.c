#include "spank/run/meeting.h"
#include "spank/run/placeholders.h"
#include "spank/run/watching.h"
#include "spank/step/retry_terms.h"
#include "spank/step/site.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FLAG_FOLDER = OPTION_COUNT, FLAG_TIMEOUT, FLAG_HELP, FLAG_VERSION, FLAG_COUNT };
enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const struct option_help own_help[FLAG_COUNT] = {
    [FLAG_FOLDER] = {"meeting-dir", "DIR", "A folder that all nodes share (default: your home)",
                     required_argument},
    [FLAG_TIMEOUT] = {"timeout", "DURATION", "How long to wait for every task (default: 15m)",
                      required_argument},
    [FLAG_HELP] = {"help", NULL, "Print this text", no_argument},
    [FLAG_VERSION] = {"version", NULL, "Print the version", no_argument},
};

static const struct option_help *help_for(int flag)
{
    return flag < OPTION_COUNT ? &options_help[flag] : &own_help[flag];
}

static void print_usage(FILE *out)
{
    fputs("Usage: srun [--ddp] ddp-run [OPTION...] PROGRAM [ARGUMENT...]\n\n"
          "Replaces {NODE_RANK}, {MASTER_ADDR} and the other variables of --ddp in the arguments,\n"
          "then runs PROGRAM. Without the plugin, it first sets those variables itself.\n\n",
          out);
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        const struct option_help *help = help_for(flag);
        if (flag == OPTION_RESTARTS || flag == OPTION_SPARES)
            continue;
        fprintf(out, "  --%s%s%s\n      %s\n", help->name, help->value ? "=" : "",
                help->value ? help->value : "", help->help);
    }
}

static _Noreturn void quit(int status, const struct problem *problem)
{
    if (*problem->text)
        fprintf(stderr, "ddp: error: %s\n", problem->text);
    exit(status);
}

static void apply_flag(struct meeting *meeting, int flag)
{
    struct problem problem;
    if (flag == OPTION_RESTARTS || flag == OPTION_SPARES) {
        fail(&problem, "--%s acts on the whole step: ddp-retry --%s=%.20s srun ... ddp-run ...",
             help_for(flag)->name, help_for(flag)->name, optarg);
        quit(EXIT_USAGE, &problem);
    } else if (flag < OPTION_COUNT) {
        if (!options_set(&meeting->options, flag, optarg, &problem))
            quit(EXIT_USAGE, &problem);
    } else if (flag == FLAG_FOLDER) {
        meeting->folder = optarg;
    } else if (flag == FLAG_TIMEOUT) {
        struct problem cause;
        if (!options_parse_duration(optarg, 1, &meeting->timeout, &cause)) {
            fail(&problem, "--timeout: %s", cause.text);
            quit(EXIT_USAGE, &problem);
        }
    } else if (flag == FLAG_VERSION) {
        puts("ddp-run " DDP_VERSION);
        exit(EXIT_SUCCESS);
    } else {
        print_usage(flag == FLAG_HELP ? stdout : stderr);
        exit(flag == FLAG_HELP ? EXIT_SUCCESS : EXIT_USAGE);
    }
}

static struct meeting parse_arguments(int argc, char **argv)
{
    struct meeting meeting = {.options.on = true, .timeout = site_defaults.timeout};
    struct option flags[FLAG_COUNT + 1] = {0};
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        flags[flag] = (struct option){help_for(flag)->name, help_for(flag)->has_value, NULL, flag};
    retry_terms_lend(getenv(RETRY_VARIABLE), &meeting.options);
    for (int flag; (flag = getopt_long(argc, argv, "+", flags, NULL)) != -1;)
        apply_flag(&meeting, flag);
    if (optind == argc) {
        print_usage(stderr);
        exit(EXIT_USAGE);
    }
    meeting.command_length = argc - optind;
    meeting.command = argv + optind;
    return meeting;
}

/* A run id starts with the job and step that it was made for, and so shows an inherited one. */
static bool has_variables(void)
{
    const char *run = getenv("DDP_RUN_ID"), *job = getenv("SLURM_JOB_ID");
    const char *step = getenv("SLURM_STEP_ID");
    char prefix[64] = "";
    /* A container with a clean environment has our variables but none of Slurm's. */
    if (job)
        text_append(prefix, sizeof prefix, "%s.%s-", job, step ? step : "");
    return run && text_starts_with(run, prefix);
}

static bool set_variables(const struct meeting *meeting, struct problem *problem)
{
    const struct options *options = &meeting->options;
    bool asks_for_more = options->profiles || options->port || *options->net || options->explain ||
                         options->has_watch || options->hang_limit || *options->events;
    if (!options->on || (has_variables() && !asks_for_more))
        return true;
    /* salloc's shell and the batch script have step ids too, at the very top of the range. */
    uint32_t step;
    if (!text_number(getenv("SLURM_STEP_ID"), 0, INT32_MAX, &step))
        return fail(problem, "ddp-run must be started by srun: srun ddp-run %s ...",
                    meeting->command[0]);
    return meeting_attend(meeting, problem);
}

int main(int argc, char **argv)
{
    struct meeting meeting = parse_arguments(argc, argv);
    struct problem problem = {""};
    if (!set_variables(&meeting, &problem))
        quit(EXIT_FAILURE, &problem);
    for (int i = 1; i < meeting.command_length; i++)
        if (!(meeting.command[i] = placeholders_replace(meeting.command[i], &problem)))
            quit(EXIT_USAGE, &problem);
    watching_start(&meeting.options);
    execvp(meeting.command[0], meeting.command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    fail(&problem, "cannot run %s: %m", meeting.command[0]);
    quit(status, &problem);
}
