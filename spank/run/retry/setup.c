#include "spank/run/retry/setup.h"

#include "spank/run/retry/diary.h"
#include "spank/run/retry/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_watched(const struct srun_line *line, const struct options *options)
{
    struct options sruns = {0};
    const char *ddp = line->ddp ? line->ddp : getenv(options_variable(OPTION_DDP).text);
    if (ddp)
        options_set(&sruns, OPTION_DDP, ddp, &(struct problem){""});
    return sruns.on || options->on || line->has_ddp_run;
}

static void speak_of_spares(const struct setup *setup, const char *record)
{
    char *host = job_field_is(record, "BatchFlag", "0") ? NULL : job_field(record, "BatchHost");
    if (!cluster_finds_no_kill(&setup->cluster, setup->job, record))
        fprintf(stderr,
                "ddp: warning: found no --no-kill for this job. Without it, Slurm ends the job "
                "when a node fails, spares or not. %s\n",
                host ? "Add '#SBATCH --no-kill' to the script" : "Give it to salloc");
    if (layout_has_uneven_gpus(&setup->layout))
        fprintf(stderr,
                "ddp: warning: --gpus=%s is uneven over the nodes, so Slurm may not grant it after "
                "the loss of one. Ask with --gpus-per-node\n",
                setup->layout.gpus);
    diary_spares(&setup->crew, host ? host : "");
    free(host);
}

/* The environment has the job as it began, so a step keeps its size when nodes have gone. */
static bool plan(struct setup *setup, uint32_t spares, const char *record, struct problem *problem)
{
    const char *own = getenv("SLURM_JOB_ID"), *original = getenv("SLURM_JOB_NODELIST");
    bool is_own = own && original && strcmp(own, setup->job) == 0;
    struct job_defaults defaults = {0};
    struct problem cause;
    if (is_own)
        defaults = (struct job_defaults){
            getenv("SLURM_NTASKS"), getenv("SLURM_GPUS"), getenv("SLURM_CPUS_PER_TASK"),
            getenv("SLURM_TASKS_PER_NODE"), getenv("SLURM_JOB_CPUS_PER_NODE")};
    if (getenv("SLURM_HOSTFILE"))
        setup->line.fixed_by = "SLURM_HOSTFILE";
    char *present = job_field(record, "NodeList");
    if (!present)
        return fail(problem, "out of memory");
    bool is_planned = crew_enrol(&setup->crew, is_own && spares ? original : present, &cause);
    job_note_gpus(record, &setup->crew);
    is_planned = is_planned &&
                 layout_plan(&setup->layout, &setup->crew, spares, &setup->line, &defaults, &cause);
    if (is_planned && crew_keep_only(&setup->crew, present) && !crew_fill(&setup->crew))
        is_planned = fail(&cause, "no spare is left for the nodes that the job has lost");
    free(present);
    return is_planned || fail(problem, "--ddp-spares: %s", cause.text);
}

bool setup_make(struct setup *setup, char *const *words, const struct options *options,
                struct problem *problem)
{
    *setup = (struct setup){0};
    srun_line_read(&setup->line, words);
    setup->job = setup->line.job ? setup->line.job : getenv("SLURM_JOB_ID");
    setup->is_watched = is_watched(&setup->line, options);
    if (options->spares && !setup->job)
        return fail(problem, "--ddp-spares needs a job whose nodes it can hold back. Run this "
                             "inside sbatch or salloc");
    if (!setup->is_watched)
        fputs("ddp: warning: only a watched step can be restarted. Give srun --ddp, or put ddp-run "
              "before the program\n",
              stderr);
    if (options->spares && !options->has_restarts)
        fputs("ddp: warning: spares are of no use without --ddp-restarts\n", stderr);
    cluster_open(&setup->cluster, *words);
    if (!setup->job)
        return true;
    char *record = cluster_show_job(&setup->cluster, setup->job);
    bool is_made = record ? plan(setup, options->spares, record, problem)
                          : fail(problem, "%.500s does not show job %.40s", setup->cluster.scontrol,
                                 setup->job);
    if (is_made && options->spares)
        speak_of_spares(setup, record);
    free(record);
    return is_made;
}
