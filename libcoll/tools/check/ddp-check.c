/* The preflight before a long job: variables, the master port, an allreduce, rails and links. */
#include "libcoll/base/value.h"
#include "libcoll/tools/bench/pattern.h"
#include "libcoll/tools/check/links.h"
#include "libcoll/tools/check/master.h"
#include "libcoll/tools/check/rails.h"
#include "libcoll/tools/check/report.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGE_COUNT = 128 * 1024 + 3,
    MOST_TIMEOUT = 86400,
    EXIT_USAGE = 2,
};

static const char usage[] =
    "Usage: srun --ddp ddp-check [OPTION...]\n"
    "Checks that the ranks' variables agree, that all reach the master port and that an\n"
    "allreduce is right, and checks the locked memory, each rail and each link of the ring.\n"
    "It does not test NCCL.\n\n"
    "      --json               print one JSON object\n"
    "      --timeout DURATION   how long to wait for a rank at the master port (5)\n"
    "  -h, --help, --version\n";

static const char library_cure[] =
    "if ranks cannot connect, choose a network that is open on all TCP ports with --ddp-net, and "
    "add --mpi=none if Slurm's own network, which PMIx uses, is closed between nodes. "
    "COLL_LOG=info shows each step, and --timeout here takes the place of COLL_TIMEOUT";

typedef struct {
    bool json;
    double timeout;
} options_t;

static options_t parse_options(int argc, char **argv)
{
    static const struct option names[] = {{"json", 0, NULL, 'j'},
                                          {"timeout", 1, NULL, 't'},
                                          {"help", 0, NULL, 'h'},
                                          {"version", 0, NULL, 'V'},
                                          {0}};
    options_t options = {.timeout = 5};
    for (int flag; (flag = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        if (flag == 'j') {
            options.json = true;
        } else if (flag == 't') {
            if (!value_duration(optarg, &options.timeout) || options.timeout <= 0 ||
                options.timeout > MOST_TIMEOUT)
                errx(EXIT_USAGE,
                     "--timeout takes " VALUE_DURATION_FORMS ", above 0 and up to a day, not '%s'",
                     optarg);
        } else if (flag == '?') {
            errx(EXIT_USAGE, "see ddp-check --help");
        } else {
            fputs(flag == 'h' ? usage : "ddp-check " DDP_VERSION "\n", stdout);
            exit(0);
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s': see ddp-check --help", argv[optind]);
    return options;
}

/* Every rank reports it, since rank 0 may be the one that is gone. */
static bool library_ok(const char *check, coll_status_t status)
{
    return status == COLL_OK || report_failure(check, library_cure, "%s", coll_last_error());
}

static bool same_identity(const coll_comm_t *comm, const identity_t *self)
{
    return (coll_rank(comm) == (int)self->rank && coll_size(comm) == (int)self->size) ||
           report_failure(
               "variables", "let srun --ddp set RANK and WORLD_SIZE, and leave COLL_WIREUP unset",
               "the task on %s is rank %u of %u by its variables, but %d of %d to libcoll",
               self->host, self->rank, self->size, coll_rank(comm), coll_size(comm));
}

/* Small and large sums take different paths. */
static bool allreduce_is_right(coll_comm_t *comm, const identity_t *self)
{
    static float values[LARGE_COUNT];
    pattern_t input, sum;
    pattern_make(&input, COLL_FLOAT32, COLL_SUM, (int)self->rank, 1);
    pattern_make(&sum, COLL_FLOAT32, COLL_SUM, 0, (int)self->size);
    int64_t wrong = 0, worst;
    for (size_t i = 0; i < 2; i++) {
        size_t count = i ? LARGE_COUNT : 3;
        pattern_write(&input, i, values, count);
        if (!library_ok("allreduce",
                        coll_allreduce(comm, values, values, count, COLL_FLOAT32, COLL_SUM)))
            return false;
        wrong += pattern_count_wrong(&sum, i, values, count);
    }
    if (!library_ok("allreduce", coll_allreduce(comm, &wrong, &worst, 1, COLL_INT64, COLL_MAX)))
        return false;
    if (wrong || worst)
        return report_failure("allreduce",
                              "a node's memory or network corrupts data: find it with srun "
                              "--exclude, and tell the site's admins",
                              "rank %u on %s has %" PRId64
                              " wrong elements, and the worst rank %" PRId64,
                              self->rank, self->host, wrong, worst);
    report_pass("allreduce", "sums of 3 and %d floats are right on every rank", LARGE_COUNT);
    return true;
}

static bool check_collectives(const identity_t *self, double timeout)
{
    coll_config_t config = COLL_CONFIG_INIT;
    config.timeout = 2 * timeout;
    coll_comm_t *comm;
    if (!library_ok("allreduce", coll_init(&config, &comm)))
        return false;
    bool good = true;
    bool ok = same_identity(comm, self) && allreduce_is_right(comm, self) &&
              library_ok("rails", rails_check_choice(comm, self, &good)) &&
              library_ok("links", links_check(comm, self, &good));
    if (!ok)
        coll_abort(comm, "a check failed");
    char *devices = strdup(coll_rails(comm));
    if (!devices)
        errx(1, "out of memory");
    coll_status_t status = coll_finalize(comm);
    ok = ok && library_ok("links", status) &&
         library_ok("rails", rails_check_each(devices, &config, self, &good));
    free(devices);
    return ok && good;
}

/* Without --ddp, only Slurm knows the rank. */
static bool is_first_task(void)
{
    const char *rank = getenv("RANK") ? getenv("RANK") : getenv("SLURM_PROCID");
    return !rank || atoi(rank) == 0;
}

int main(int argc, char **argv)
{
    options_t options = parse_options(argc, argv);
    report_begin(is_first_task(), options.json);
    identity_t self;
    bool ok = identity_read(&self) && master_check(&self, options.timeout) &&
              check_collectives(&self, options.timeout);
    report_end(ok);
    /* srun ends all ranks at the first exit. Others may have more to say, and rank 0 most. */
    if (!ok && getenv("SLURM_PROCID"))
        sleep(is_first_task() ? 1 : 3);
    return !ok;
}
