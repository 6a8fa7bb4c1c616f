#include "spank/run/retry/cluster.h"

#include "spank/base/child.h"
#include "spank/base/clock.h"
#include "spank/base/procfs.h"
#include "spank/run/retry/control.h"
#include "spank/run/retry/job.h"
#include "spank/step/no_kill.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>

/* Each waits for slurmctld as long as the site's timeouts say. */
enum { TRIES = 4 };

static char *ask(const char *const *words)
{
    struct child child;
    return child_start(&child, words, &(struct problem){""}) ? child_finish(&child) : NULL;
}

/* What follows the '=' in the line of that setting. */
static const char *setting(const char *config, const char *name)
{
    const char *line = config ? strstr(config, name) : NULL;
    return line ? line + strlen(name) + strspn(line + strlen(name), " =") : "";
}

void cluster_open(struct cluster *cluster, const char *srun)
{
    int folder = (int)(basename(srun) - srun);
    char *dash;
    *cluster = (struct cluster){0};
    text_append(cluster->scontrol, sizeof cluster->scontrol, "%.*sscontrol", folder, srun);
    text_append(cluster->sacct, sizeof cluster->sacct, "%.*ssacct", folder, srun);
    char *config = ask((const char *[]){cluster->scontrol, "show", "config", NULL});
    cluster->port_low = (uint32_t)strtoul(setting(config, "\nSrunPortRange "), &dash, 10);
    cluster->port_high = *dash == '-' ? (uint32_t)strtoul(dash + 1, NULL, 10) : cluster->port_low;
    cluster->has_accounting = text_starts_with(setting(config, "\nAccountingStorageType "),
                                               "accounting_storage/slurmdbd");
    free(config);
}

char *cluster_show_job(const struct cluster *cluster, const char *job)
{
    char *output = NULL;
    for (int i = 0; !output && i < TRIES && !control_interruption(); i++) {
        control_sleep_until(clock_now() + (int64_t)i * SECOND);
        output = ask((const char *[]){cluster->scontrol, "--oneliner", "--details", "show", "job",
                                      job, NULL});
    }
    const char *line = job_find(output, job);
    char *record = line ? strdup(line) : NULL;
    free(output);
    return record;
}

static bool variable_has_no_kill(const char *name)
{
    return getenv(name) && no_kill_is_on(getenv(name));
}

static bool salloc_has_no_kill(void)
{
    size_t length = 0;
    pid_t salloc = process_find_ancestor("salloc");
    char *line = salloc ? process_read_all(salloc, "cmdline", &length) : NULL;
    argz_stringify(line, length, ' ');
    bool found = line && job_line_has_no_kill(line);
    free(line);
    return found;
}

static bool answer_has(const char *const *question, bool (*has_no_kill)(const char *text))
{
    char *answer = ask(question);
    bool found = answer && has_no_kill(answer);
    free(answer);
    return found;
}

bool cluster_finds_no_kill(const struct cluster *cluster, const char *job, const char *record)
{
    bool is_batch = !job_field_is(record, "BatchFlag", "0");
    const char *submitted = strstr(record, " SubmitLine="); /* in newer releases */
    const char *script[] = {cluster->scontrol, "write", "batch_script", job, "-", NULL};
    const char *account[] = {cluster->sacct, "-nXP", "-j", job, "-o", "SubmitLine", NULL};
    if (getenv(NO_KILL_VARIABLE) ||
        variable_has_no_kill(is_batch ? "SBATCH_NO_KILL" : "SALLOC_NO_KILL") ||
        (is_batch ? answer_has(script, job_script_has_no_kill) : salloc_has_no_kill()))
        return true;
    return submitted ? job_line_has_no_kill(submitted)
                     : cluster->has_accounting && answer_has(account, job_line_has_no_kill);
}
