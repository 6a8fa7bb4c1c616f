#include "spank/run/retry/control.h"
#include "spank/run/retry/series.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FLAG_HELP = OPTION_COUNT, FLAG_VERSION, FLAG_COUNT };
enum { EXIT_USAGE = 2 };

static _Noreturn void show_usage(int status)
{
    FILE *out = status ? stderr : stdout;
    fputs("Usage: ddp-retry [OPTION...] srun [FLAG...] ddp-run PROGRAM [ARGUMENT...]\n\n"
          "Runs the step again when a rank fails or hangs, or a node is lost. The options reach\n"
          "ddp-run, or the plugin under srun --ddp.\n\n",
          out);
    for (const struct option_help *help = options_help; help < options_help + OPTION_COUNT; help++)
        fprintf(out, "  --%s=%s\n      %s\n", help->name, help->value, help->help);
    fputs("  --help\n      Print this text\n  --version\n      Print the version\n", out);
    exit(status);
}

static _Noreturn void quit(int status, const struct problem *problem)
{
    fprintf(stderr, "ddp: error: %s\n", problem->text);
    exit(status);
}

static void parse_arguments(int argc, char **argv, struct options *options)
{
    struct problem problem;
    struct option flags[FLAG_COUNT + 1] = {
        [FLAG_HELP] = {"help", no_argument, NULL, FLAG_HELP},
        [FLAG_VERSION] = {"version", no_argument, NULL, FLAG_VERSION},
    };
    for (int id = 0; id < OPTION_COUNT; id++)
        flags[id] = (struct option){options_help[id].name, options_help[id].has_value, NULL, id};
    for (int flag; (flag = getopt_long(argc, argv, "+", flags, NULL)) != -1;) {
        if (flag == FLAG_VERSION) {
            puts("ddp-retry " DDP_VERSION);
            exit(EXIT_SUCCESS);
        }
        if (flag >= OPTION_COUNT)
            show_usage(flag == FLAG_HELP ? EXIT_SUCCESS : EXIT_USAGE);
        if (!options_set(options, flag, optarg, &problem))
            quit(EXIT_USAGE, &problem);
    }
    if (optind == argc)
        show_usage(EXIT_USAGE);
    if (strcmp(basename(argv[optind]), "srun") != 0) {
        fail(&problem, "the command must be srun, not %.200s: ddp-retry [OPTION...] srun ...",
             argv[optind]);
        quit(EXIT_USAGE, &problem);
    }
}

/* Under ddp-run the hub writes it too, from the tasks' folder. */
static void anchor_events(struct options *options)
{
    char path[sizeof options->events];
    if (!*options->events || *options->events == '/' || !getcwd(path, sizeof path))
        return;
    text_append(path, sizeof path, "/%s", options->events);
    text_copy(options->events, sizeof options->events, path);
}

int main(int argc, char **argv)
{
    static struct options options;
    struct problem problem;
    uint32_t status;
    /* The job's other options reach srun by themselves. */
    for (enum option_id id = OPTION_EVENTS; id <= OPTION_SPARES; id++) {
        const char *value = getenv(options_variable(id).text);
        if (value && !options_set(&options, id, value, &problem))
            quit(EXIT_USAGE, &problem);
    }
    parse_arguments(argc, argv, &options);
    anchor_events(&options);
    control_start();
    if (!series_run(argv + optind, &options, &status, &problem))
        quit(EXIT_FAILURE, &problem);
    return (int)status;
}
