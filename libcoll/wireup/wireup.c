#include "libcoll/wireup/wireup.h"

#include "libcoll/base/error.h"
#include "libcoll/base/settings.h"
#include "libcoll/base/util.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

coll_status_t wireup_create(const wireup_t *start, size_t bytes, wireup_t **wireup)
{
    *wireup = calloc(1, bytes);
    if (!*wireup)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    **wireup = *start;
    return COLL_OK;
}

void wireup_close(wireup_t *wireup)
{
    if (wireup->close)
        wireup->close(wireup);
    free(wireup);
}

void wireup_pause(double since, double until)
{
    double now = clock_seconds();
    usleep((useconds_t)(1e6 * fmax(fmin(fmin((now - since) / 16, 0.1), until - now), 0.0003)));
}

#ifndef COLL_WITH_PMIX
coll_status_t pmix_open(wireup_t **wireup, const char **absence)
{
    (void)wireup;
    *absence = "this libcoll was built without PMIx";
    return COLL_ERR_WIREUP;
}
#endif

static coll_status_t pmix_only_open(wireup_t **wireup)
{
    const char *absence = NULL;
    coll_status_t status = pmix_open(wireup, &absence);
    return absence ? error_set(status, "%s", absence) : status;
}

static coll_status_t single_open(wireup_t **wireup)
{
    return wireup_create(&(wireup_t){.name = "single", .size = 1}, sizeof(wireup_t), wireup);
}

static bool is_set(const char *name)
{
    const char *text = getenv(name);
    return text && text[0];
}

static bool exceeds(const char *name, long limit)
{
    const char *text = getenv(name);
    return text && strtol(text, NULL, 10) > limit;
}

/* Where a launcher has started several processes, each of them alone would be a wrong result. */
static coll_status_t refuse_company(const char *why_not_pmix)
{
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    if (exceeds("SLURM_STEP_NUM_TASKS", 1))
        return error_set(
            COLL_ERR_WIREUP,
            "this step has %s tasks, but they cannot find each other (%s, and RANK "
            "and WORLD_SIZE are not set for it); start them with `srun --ddp PROGRAM`, or "
            "where the site lacks that option with `srun ddp-run PROGRAM`",
            getenv("SLURM_STEP_NUM_TASKS"), why_not_pmix);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (exceeds(sizes[i], 1))
            return error_set(COLL_ERR_WIREUP,
                             "the launcher has started several processes (%s=%s), but they cannot "
                             "find each other (%s); set RANK, WORLD_SIZE, MASTER_ADDR and "
                             "MASTER_PORT, or COLL_WIREUP=single to run each alone",
                             sizes[i], getenv(sizes[i]), why_not_pmix);
    return COLL_OK;
}

/*
 * Workers that a task has started inherit its PMIx identity, and show by a larger WORLD_SIZE. That
 * could also be a stale value, but not in a job of one, nor under --ddp, which replaces it.
 */
static bool has_workers(int tasks)
{
    return exceeds("WORLD_SIZE", tasks) && (tasks == 1 || is_set("DDP_RUN_ID"));
}

static bool env_sees_more(const wireup_t *pmix)
{
    return pmix->blind && is_set("DDP_RUN_ID") && exceeds("WORLD_SIZE", pmix->size - 1);
}

/* ddp-run's run id starts with the job and step. Only the plugin can keep it out of later ones. */
static bool is_left_from_lone_task(void)
{
    const char *run = getenv("DDP_RUN_ID"), *job = getenv("SLURM_JOB_ID");
    const char *step = getenv("SLURM_STEP_ID");
    char prefix[64];
    if (!run || !job || !step || exceeds("WORLD_SIZE", 1))
        return false;
    snprintf(prefix, sizeof prefix, "%s.%s-", job, step);
    return strncmp(run, prefix, strlen(prefix)) != 0 && exceeds("SLURM_STEP_NUM_TASKS", 1);
}

static coll_status_t auto_open(wireup_t **wireup)
{
    bool ranked = is_set("RANK") && is_set("WORLD_SIZE");
    /* torchrun's workers inherit one PMIx identity. */
    if (ranked && is_set("TORCHELASTIC_RUN_ID"))
        return env_open(wireup);
    const char *absence = "PMIx does not give the job's size";
    coll_status_t status = pmix_open(wireup, &absence);
    if (!status && ranked && (has_workers((*wireup)->size) || env_sees_more(*wireup)))
        wireup_close(*wireup);
    else if (status != COLL_ERR_WIREUP)
        return status;
    if (!is_left_from_lone_task() && (ranked || exceeds("WORLD_SIZE", 1) || exceeds("RANK", 0) ||
                                      (is_set("RANK") && is_set("MASTER_ADDR"))))
        return env_open(wireup);
    status = refuse_company(absence);
    return status ? status : single_open(wireup);
}

coll_status_t wireup_open(const coll_config_t *config, wireup_t **wireup)
{
    static const char *const names[] = {"auto", "pmix", "env", "single", NULL};
    static coll_status_t (*const openers[])(wireup_t **) = {auto_open, pmix_only_open, env_open,
                                                            single_open};
    if (config->store.put)
        return callback_open(config, wireup);
    int choice = 0;
    coll_status_t status = setting_choice("COLL_WIREUP", names, &choice);
    return status ? status : openers[choice](wireup);
}
