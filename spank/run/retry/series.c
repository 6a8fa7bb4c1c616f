#include "spank/run/retry/series.h"

#include "spank/base/clock.h"
#include "spank/run/retry/control.h"
#include "spank/run/retry/diary.h"
#include "spank/run/retry/job.h"
#include "spank/run/retry/roll_call.h"
#include "spank/run/retry/setup.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct series {
    struct setup setup;
    struct options options;
    struct history history;
    struct diary diary;
    struct attempt attempt;
    bool overlaps;
    bool blocks_steps; /* an attempt without --overlap may never end in Slurm's eyes */
    off_t input_start; /* -1 unless the standard input is a file */
};

static bool run_attempt(struct series *series, struct problem *problem)
{
    struct setup *setup = &series->setup;
    char *nodes = setup->crew.has_spares ? crew_names(&setup->crew, member_works) : NULL;
    struct srun_changes changes = {.node_list = nodes,
                                   .nodes = setup->crew.needed,
                                   .tasks = setup->layout.tasks,
                                   .gpus = setup->layout.gpus,
                                   .spares_survivors = setup->is_watched,
                                   .appends = series->history.restarts,
                                   .overlaps = series->overlaps};
    /* Slurm refuses a total to a step that overlaps, or gives most nodes only one GPU of it. */
    if (series->overlaps && *setup->layout.gpus_per_node) {
        changes.gpus_per_node = setup->layout.gpus_per_node;
        unsetenv("SLURM_GPUS");
    }
    char **words = srun_line_write(&setup->line, &changes);
    series->options.attempt = series->history.restarts + 1;
    if (series->input_start >= 0)
        lseek(STDIN_FILENO, series->input_start, SEEK_SET);
    crew_begin_round(&setup->crew);
    bool has_run = words && (nodes || !setup->crew.has_spares)
                       ? attempt_run(&series->attempt, words, &series->options,
                                     setup->cluster.port_low, setup->cluster.port_high, problem)
                       : fail(problem, "out of memory");
    series->blocks_steps |= series->attempt.lingers && !series->overlaps;
    setup->is_watched |= series->attempt.started_at != 0;
    free(words);
    free(nodes);
    return has_run;
}

static void blame_loss(struct outcome *outcome, const struct member *member, const char *sign)
{
    outcome->cause = CAUSE_LOST_NODE;
    *outcome->place = *outcome->text = '\0';
    text_copy(outcome->node, sizeof outcome->node, member->name);
    text_append(outcome->text, sizeof outcome->text, "%s %s", member->name, sign);
}

/* Returns whether the job goes on, and gives a worker that it no longer has. */
static bool consult_slurm(struct setup *setup, const struct member **gone)
{
    *gone = NULL;
    if (!setup->job)
        return true;
    char *record = cluster_show_job(&setup->cluster, setup->job);
    bool goes_on = record && job_goes_on(record);
    char *nodes = goes_on ? job_field(record, "NodeList") : NULL;
    if (nodes)
        *gone = crew_keep_only(&setup->crew, nodes);
    free(nodes);
    free(record);
    return goes_on;
}

/* When Slurm gives up on a node it kills the step, which to the watchers looks like a cancel. And a
 * step that could not be launched on all nodes has no watchers. */
static struct evidence gather_evidence(struct series *series)
{
    struct setup *setup = &series->setup;
    struct attempt *attempt = &series->attempt;
    const struct member *gone = NULL;
    const char *program = setup->line.program;
    bool goes_on = attempt->status && !control_interruption() && consult_slurm(setup, &gone);
    bool was_signalled = attempt->status == 128 + SIGKILL || attempt->status == 128 + SIGTERM;
    if (gone && setup->is_watched) {
        if (attempt->outcome.cause != CAUSE_LOST_NODE && attempt->outcome.cause != CAUSE_USAGE)
            blame_loss(&attempt->outcome, gone, "was taken from the job by Slurm");
    } else if (goes_on && setup->is_watched && !attempt->started_at && !was_signalled &&
               setup->crew.has_spares &&
               (gone = roll_call(&setup->crew, *setup->line.words, setup->job))) {
        blame_loss(&attempt->outcome, gone, "cannot start tasks");
    }
    int64_t lifetime = attempt->started_at ? attempt->failed_at - attempt->started_at : 0;
    return (struct evidence){
        .outcome = attempt->outcome,
        .status = attempt->status,
        .lifetime = (uint32_t)(lifetime < 0      ? 0
                               : lifetime < SOON ? lifetime
                                                 : SOON),
        .is_called_off = (attempt->status && !goes_on) || control_interruption(),
        .cannot_execute = program && strchr(program, '/') && access(program, X_OK) != 0,
    };
}

/* Returns whether there are enough workers. One outcome names one node, though a switch takes many
 * with it, and a spare may have died unseen. */
static bool regroup(struct series *series)
{
    struct setup *setup = &series->setup;
    struct crew *crew = &setup->crew;
    const struct outcome *outcome = &series->attempt.outcome;
    if (outcome->cause == CAUSE_LOST_NODE)
        crew_lose(crew, crew_find(crew, outcome->node));
    else
        crew_blame(crew, crew_find(crew, outcome->node));
    series->overlaps |= series->attempt.lingers || outcome->cause == CAUSE_LOST_NODE;
    if (!crew->has_spares)
        return outcome->cause != CAUSE_LOST_NODE;
    while (crew_count(crew, POST_WORKER) < crew->needed) {
        if (!crew_fill(crew))
            return false;
        roll_call(crew, *setup->line.words, setup->job);
    }
    return true;
}

static enum decision prepare_restart(struct series *series)
{
    const struct member *gone;
    int64_t begun_at = clock_now();
    /* No node of a job that has just ended answers a roll call. */
    if (!regroup(series))
        return consult_slurm(&series->setup, &gone) ? DECISION_NO_SPARE : DECISION_CANCELLED;
    control_sleep_until(series->attempt.safe_at);
    /* What Slurm said has grown old. */
    if (clock_now() - begun_at > SECOND) {
        if (!consult_slurm(&series->setup, &gone))
            return DECISION_CANCELLED;
        if (!crew_fill(&series->setup.crew))
            return DECISION_NO_SPARE;
    }
    return control_interruption() ? DECISION_CANCELLED : DECISION_RESTART;
}

static bool run_attempts(struct series *series, struct problem *problem)
{
    struct attempt *attempt = &series->attempt;
    enum decision decision;
    for (int64_t down_since = 0;;) {
        if (!run_attempt(series, problem))
            return false;
        if (down_since)
            series->diary.lost +=
                (attempt->started_at ? attempt->started_at : attempt->failed_at) - down_since;
        down_since =
            attempt->failed_at > attempt->started_at ? attempt->failed_at : attempt->started_at;
        struct evidence evidence = gather_evidence(series);
        if ((decision = policy_decide(&series->history, &evidence)) != DECISION_RESTART ||
            (decision = prepare_restart(series)) != DECISION_RESTART)
            break;
        series->history.restarts++;
        diary_restart(&series->diary, &series->history, attempt, &series->setup.crew);
    }
    /* The script's next command may resume from the same checkpoint. */
    if (attempt->outcome.cause == CAUSE_LOST_NODE)
        control_sleep_until(attempt->safe_at);
    if (series->blocks_steps && series->setup.job)
        fputs("ddp: warning: Slurm may count an attempt as running until the job ends. Give later "
              "steps --overlap, or they may wait for it\n",
              stderr);
    diary_summary(&series->diary, &series->history, attempt, &series->setup.crew, decision);
    return true;
}

bool series_run(char *const *words, const struct options *options, uint32_t *status,
                struct problem *problem)
{
    struct series series = {
        .options = *options,
        .history.limit = options->restarts,
        .diary = {*options->events ? options->events : NULL, clock_now(), 0},
        .input_start = isatty(STDIN_FILENO) ? -1 : lseek(STDIN_FILENO, 0, SEEK_CUR),
    };
    bool is_ready = setup_make(&series.setup, words, options, problem);
    /* From the start, so that an attempt which loses a node holds up no later step of the job. */
    series.overlaps = series.setup.crew.has_spares && !series.setup.line.shares_nodes &&
                      !layout_has_uneven_gpus(&series.setup.layout);
    bool has_run = is_ready && !control_interruption() && run_attempts(&series, problem);
    free(series.setup.crew.members);
    *status = has_run ? series.attempt.status : 128 + (uint32_t)control_interruption();
    return has_run || control_interruption();
}
