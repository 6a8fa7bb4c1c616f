#include "spank/run/retry/layout.h"

#include <stdlib.h>
#include <string.h>

struct plan {
    struct crew *crew;
    const struct srun_line *line;
    const struct job_defaults *job;
    uint32_t asked;     /* the nodes that the step would take if it left no spares */
    bool counts_spares; /* numbers on srun's line are for all of those */
};

/* Of "4", or of the range "4-8". NULL is 0. */
static uint32_t number_in(const char *text)
{
    const char *dash = text ? strchr(text, '-') : NULL;
    return text ? (uint32_t)strtoul(dash ? dash + 1 : text, NULL, 10) : 0;
}

/* Returns the next of "4(x2),3". `repeats` starts as 0. */
static uint32_t next_count(const char **cursor, uint32_t *repeats)
{
    char *end;
    if (!*cursor)
        return 0;
    uint32_t count = (uint32_t)strtoul(*cursor, &end, 10);
    if (text_starts_with(end, "(x") && ++*repeats < strtoul(end + 2, NULL, 10))
        return count;
    *repeats = 0;
    *cursor = strchr(end, ',') ? strchr(end, ',') + 1 : NULL;
    return count;
}

static void note_shares(struct crew *crew, const struct job_defaults *job)
{
    const char *tasks = job->tasks_by_node, *cpus = job->cpus_by_node;
    uint32_t task_repeats = 0, cpu_repeats = 0;
    EACH_MEMBER (crew, member) {
        member->tasks = next_count(&tasks, &task_repeats);
        member->cpus = next_count(&cpus, &cpu_repeats);
        member->post = POST_SPARE;
    }
}

static bool note_choices(struct crew *crew, const struct srun_line *line, uint32_t *wanted_count,
                         struct problem *problem)
{
    struct crew wanted = {0}, excluded = {0};
    bool valid = crew_enrol(&wanted, line->wanted ? line->wanted : "", problem) &&
                 crew_enrol(&excluded, line->excluded ? line->excluded : "", problem);
    EACH_MEMBER (&wanted, member)
        if (!crew_find(crew, member->name))
            valid = fail(problem, "--nodelist names %s, which is not in the job", member->name);
    *wanted_count = 0;
    EACH_MEMBER (crew, member) {
        *wanted_count += member->is_wanted = crew_find(&wanted, member->name);
        if (crew_find(&excluded, member->name))
            member->post = POST_NONE;
    }
    free(wanted.members);
    free(excluded.members);
    return valid;
}

/* A spare must be able to stand in for any worker, so it is one of the largest. */
static bool is_better_worker(const struct member *one, const struct member *other)
{
    if (one->is_wanted != other->is_wanted)
        return one->is_wanted;
    return one->gpus != other->gpus ? one->gpus < other->gpus : one->tasks < other->tasks;
}

static void assign_posts(struct crew *crew, uint32_t spares)
{
    for (uint32_t i = 0; i < crew->needed; i++) {
        struct member *best = NULL;
        EACH_MEMBER (crew, member)
            if (member->post == POST_SPARE && (!best || is_better_worker(member, best)))
                best = member;
        if (best)
            best->post = POST_WORKER;
    }
    uint32_t surplus = crew_count(crew, POST_SPARE) - spares;
    EACH_MEMBER (crew, member) {
        if (surplus && member->post == POST_SPARE) {
            member->post = POST_NONE;
            surplus--;
        }
    }
}

static bool every_node_holds(const struct plan *plan, uint32_t tasks)
{
    uint32_t cpus = number_in(plan->job->cpus_per_task);
    EACH_MEMBER (plan->crew, member)
        if (member->post != POST_NONE && member->cpus < (uint64_t)tasks * (cpus ? cpus : 1))
            return false;
    return true;
}

static uint32_t count_tasks(const struct plan *plan)
{
    const struct crew *crew = plan->crew;
    uint32_t own = number_in(plan->line->tasks), jobs = number_in(plan->job->tasks), shares = 0;
    bool counts_spares = plan->counts_spares || (own == jobs && plan->asked == crew->count);
    if (own)
        return counts_spares && own % plan->asked == 0 ? own / plan->asked * crew->needed : own;
    if (plan->line->tasks_per_node)
        return number_in(plan->line->tasks_per_node) * crew->needed;
    /* As 32 tasks in a job of 9 nodes: the user has left the spare out already. */
    if (!jobs || (plan->asked == crew->count && jobs % crew->count && jobs % crew->needed == 0 &&
                  every_node_holds(plan, jobs / crew->needed)))
        return jobs;
    EACH_MEMBER (crew, member)
        shares += member_works(member) ? member->tasks : 0;
    return shares;
}

/* `total` is [TYPE:]COUNT. */
static uint32_t count_gpus(const struct plan *plan, const char *total, uint32_t count)
{
    const struct crew *crew = plan->crew;
    bool is_jobs = plan->job->gpus && strcmp(total, plan->job->gpus) == 0;
    uint32_t all = 0, shares = 0;
    if (!is_jobs)
        return plan->counts_spares && count % plan->asked == 0 ? count / plan->asked * crew->needed
                                                               : count;
    EACH_MEMBER (crew, member) {
        all += member->gpus;
        shares += member_works(member) ? member->gpus : 0;
    }
    /* An exclusive job has more than it asked for. */
    if (all != count && count % crew->count == 0)
        count = count / crew->count * crew->needed;
    return shares && shares < count ? shares : count;
}

static bool plan_gpus(struct layout *layout, const struct plan *plan, struct problem *problem)
{
    const char *total = plan->line->gpus ? plan->line->gpus : plan->job->gpus;
    if (!total)
        return true;
    if (strchr(total, ','))
        return fail(problem, "cannot share out --gpus=%.100s. Ask with --gpus-per-node", total);
    const char *digits = strrchr(total, ':') ? strrchr(total, ':') + 1 : total;
    int type = (int)(digits - total);
    uint32_t count = count_gpus(plan, total, number_in(digits)), share = count / plan->crew->needed;
    bool is_even = share && share * plan->crew->needed == count;
    EACH_MEMBER (plan->crew, member)
        is_even &= member->post == POST_NONE || member->gpus >= share;
    text_append(layout->gpus, sizeof layout->gpus, "%.*s%u", type, total, count);
    if (is_even)
        text_append(layout->gpus_per_node, sizeof layout->gpus_per_node, "%.*s%u", type, total,
                    share);
    return true;
}

static bool takes_all_nodes(const struct crew *crew, const struct srun_line *line)
{
    return !line->fixed_by && !line->wanted && !line->excluded &&
           (line->nodes ? number_in(line->nodes) == crew->count
                        : !line->tasks || number_in(line->tasks) >= crew->count);
}

bool layout_plan(struct layout *layout, struct crew *crew, uint32_t spares,
                 const struct srun_line *line, const struct job_defaults *job,
                 struct problem *problem)
{
    uint32_t wanted, tasks = number_in(line->tasks);
    *layout = (struct layout){0};
    if (!spares) {
        crew->needed = takes_all_nodes(crew, line) ? crew->count : 0;
        EACH_MEMBER (crew, member)
            member->post = crew->needed ? POST_WORKER : POST_NONE;
        return true;
    }
    if (line->fixed_by)
        return fail(problem, "nodes cannot be replaced with %s", line->fixed_by);
    note_shares(crew, job);
    if (!note_choices(crew, line, &wanted, problem))
        return false;
    uint32_t pool = crew_count(crew, POST_SPARE);
    struct plan plan = {crew, line, job, number_in(line->nodes), false};
    if (spares >= pool)
        return fail(problem, "holding back %u of %u node%s leaves none to work on. Ask for more",
                    spares, pool, pool == 1 ? "" : "s");
    if (plan.asked > pool)
        return fail(problem, "the step asks for %u nodes, and there are %u", plan.asked, pool);
    plan.asked = wanted > plan.asked ? wanted : plan.asked;
    plan.counts_spares = plan.asked > pool - spares;
    if (!plan.asked)
        plan.asked = tasks && tasks < pool ? tasks : pool;
    crew->needed = plan.asked < pool - spares ? plan.asked : pool - spares;
    crew->has_spares = true;
    assign_posts(crew, spares);
    layout->tasks = count_tasks(&plan);
    return plan_gpus(layout, &plan, problem);
}
