#include "spank/base/clock.h"
#include "spank/run/ray/node.h"

#include <getopt.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, TIMEOUT_DEFAULT = 300 };

static const char usage[] =
    "Usage: srun --ntasks-per-node=1 --ddp ddp-ray [OPTION...] DRIVER [ARGUMENT...]\n\n"
    "Starts Ray on the step's nodes with what Slurm has granted, runs DRIVER once when all have\n"
    "joined, stops Ray, and returns DRIVER's status.\n\n"
    "  --timeout=DURATION\n      How long Ray may take to start on every node (default: 5m)\n"
    "  --start=FLAG\n      One more flag for each node's `ray start`, such as "
    "--start=--num-cpus=4\n"
    "  --head=FLAG\n      The same for the head alone, such as --head=--include-dashboard=true\n"
    "  --help, --version\n";

/* Not the head's task. Read first, since Ray's environment has no RANK. */
static bool is_follower;

/* For a mistake that every task finds, and one says. */
static _Noreturn void refuse(int status, const struct problem *problem)
{
    /* Or srun -K could end the head's task before it has. */
    if (is_follower)
        poll(NULL, 0, SECOND);
    else
        fprintf(stderr, "ddp: error: %s\n", problem->text);
    exit(status);
}

static bool add_flag(struct setup *setup, const char *flag, bool is_for_us, struct problem *problem)
{
    size_t count = 0;
    while (setup->own_flags[count])
        count++;
    if (!text_starts_with(flag, "--") || strcmp(flag, "--block") == 0)
        return fail(problem,
                    "'%.64s' is no flag that ddp-ray can give to `ray start`. Write one as in "
                    "--start=--num-cpus=4",
                    flag);
    if (count == OWN_FLAGS_MOST)
        return fail(problem, "--start and --head take up to %d flags in all", OWN_FLAGS_MOST);
    setup->own_flags[count] = is_for_us ? flag : NULL;
    return true;
}

static void parse_arguments(struct setup *setup, int argc, char **argv)
{
    static const struct option flags[] = {
        {"timeout", required_argument, NULL, 't'}, {"start", required_argument, NULL, 's'},
        {"head", required_argument, NULL, 'H'},    {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},       {0},
    };
    struct problem problem, cause;
    bool valid = true;
    for (int flag; valid && (flag = getopt_long(argc, argv, "+", flags, NULL)) != -1;) {
        if (flag == 't') {
            valid = options_parse_duration(optarg, 1, &setup->timeout, &cause) ||
                    fail(&problem, "--timeout: %s", cause.text);
        } else if (flag == 's' || flag == 'H') {
            valid = add_flag(setup, optarg, flag == 's' || !is_follower, &problem);
        } else {
            fputs(flag == 'v' ? "ddp-ray " DDP_VERSION "\n" : usage, flag == '?' ? stderr : stdout);
            exit(flag == '?' ? EXIT_USAGE : EXIT_SUCCESS);
        }
    }
    if (!valid)
        refuse(EXIT_USAGE, &problem);
    if (optind == argc) {
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
    setup->driver = argv + optind;
}

int main(int argc, char **argv)
{
    static struct setup setup = {.timeout = TIMEOUT_DEFAULT};
    static struct node node = {.setup = &setup};
    struct problem problem = {""};
    uint32_t rank;
    is_follower = text_number(getenv("RANK"), 1, RANKS_MOST, &rank);
    parse_arguments(&setup, argc, argv);
    setup.deadline = clock_now() + (int64_t)setup.timeout * SECOND;
    if (!setup_read_place(&setup, &problem))
        refuse(EXIT_FAILURE, &problem);
    if (!setup_read_node(&setup, &problem) || !family_open(&node.family, &problem))
        return node_fail(&node, "%s", problem.text);
    if (!setup_environment(&setup, &problem))
        refuse(EXIT_FAILURE, &problem);
    return setup.node_rank == 0 ? head_run(&node) : worker_run(&node);
}
