#include "spank/run/watching.h"

#include "spank/base/ports.h"
#include "spank/watch/start.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct watch_orders orders;
static int listener;
static struct hold hold;

struct hold *watching_hold(void)
{
    return &hold;
}

void watching_prepare(struct watch_terms *terms, const struct options *options)
{
    struct retry_contact retry;
    struct problem problem;
    retry_contact_read(getenv(RETRY_VARIABLE), &retry);
    watch_terms_fill(terms, options, &site_defaults, &retry);
    /* The plugin's watcher has these processes in sight already. */
    if (watch_is_under_way() && !options->has_watch && !options->hang_limit && !*options->events)
        return;
    if ((listener = ports_listen(0, 0, &terms->port, &problem)) < 0)
        fprintf(stderr, "ddp: warning: this step is not watched: %s\n", problem.text);
}

void watching_enlist(const struct ticket *ticket, const char *hub_host, const struct report *task,
                     const struct answer *answer)
{
    const char *srun = getenv("SLURM_SRUN_COMM_HOST");
    watch_orders_fill(&orders, ticket, hub_host, task);
    retry_contact_read(getenv(RETRY_VARIABLE), &orders.retry);
    text_copy(orders.srun_host, sizeof orders.srun_host, srun ? srun : "");
    orders.listener = listener > 0 ? (uint32_t)listener : 0;
    /* srun's -K cannot be seen from here. */
    orders.on_failure = orders.retry.port ? ON_FAILURE_END : ON_FAILURE_LEAVE;
    orders.is_deputy = answer->node_rank == 1 && task->local_rank == 0;
}

void watching_start(const struct options *options)
{
    static struct watch_program program;
    struct problem problem;
    char process[16] = "";
    uint32_t slurms;
    bool is_task = text_number(getenv("SLURM_TASK_PID"), 1, INT32_MAX, &slurms) &&
                   slurms == (uint32_t)getpid();
    if (!orders.terms.port)
        return;
    unsetenv(RETRY_VARIABLE);
    watch_locate(&program, WATCH_FROM_PROGRAMS);
    if (watch_start_watcher(&program, orders, options->events, &problem))
        ports_release(&hold);
    else if (orders.is_first_on_node)
        fprintf(stderr, "ddp: warning: %s is not watched: %s\n", orders.node, problem.text);
    text_append(process, sizeof process, "%d", getpid());
    if (is_task)
        setenv("SLURM_TASK_PID", process, true);
}
