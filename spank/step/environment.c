#include "spank/step/environment.h"

#include "spank/step/variables.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Fingerprints of the NAME=VALUE pairs that a --ddp step set, by which a step inside it tells
 * them from the user's. */
#define OURS_VARIABLE "SLURM_DDP_OURS"
#define CONTAINER_PREFIX "APPTAINERENV_"

struct fingerprint {
    char text[10];
};

struct update {
    const struct environment *environment;
    char ours[2 * COUNT_OF((struct values){0}.at) * sizeof(struct fingerprint)];
    char stale[LINE_SIZE];
};

static uint32_t fnv1a(uint32_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

static struct fingerprint fingerprint_of(const char *name, const char *value)
{
    struct fingerprint print;
    snprintf(print.text, sizeof print.text, "%08x.",
             fnv1a(fnv1a(fnv1a(2166136261U, name), "="), value));
    return print;
}

/* The inherited value, unless it is empty or an outer step's. */
static const char *users_value(const struct environment *environment, const char *name)
{
    const char *value = environment_get(environment, name);
    const char *ours = environment_get(environment, OURS_VARIABLE);
    if (!value || !*value || (ours && strstr(ours, fingerprint_of(name, value).text)))
        return NULL;
    return value;
}

uint32_t environment_kept(const struct environment *environment)
{
    uint32_t kept = 0;
    for (int i = 0; variables[i].policy == POLICY_DEFAULT; i++) {
        /* Open MPI gives up TCP when it has both lists. */
        bool excluded = strcmp(variables[i].name, "OMPI_MCA_btl_tcp_if_include") == 0 &&
                        users_value(environment, "OMPI_MCA_btl_tcp_if_exclude");
        if (excluded || users_value(environment, variables[i].name))
            kept |= 1U << i;
    }
    return kept;
}

static bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* `value` is this task's, and `other` another task's; either may be NULL. */
static bool update_one(struct update *update, const char *name, enum policy policy,
                       const char *value, const char *other)
{
    const struct environment *environment = update->environment;
    const char *users = users_value(environment, name);
    if (users && (policy == POLICY_DEFAULT || (policy == POLICY_OVERRIDE && !value)))
        return true;
    if (users && !(same(users, value) && same(users, other)))
        text_append(update->stale, sizeof update->stale, " %s", name);
    if (value)
        text_append(update->ours, sizeof update->ours, "%s", fingerprint_of(name, value).text);
    else if (!environment_get(environment, name))
        return true;
    return environment->put(environment->context, name, value);
}

/* RANK=0 is right for rank 0, which prints the notice, but wrong for the rest. */
static void compute_for_others(struct report task, struct answer answer, struct values *values)
{
    task.rank = task.world_size - 1;
    task.local_rank = task.world_size > answer.nodes;
    answer.node_rank = answer.nodes - 1;
    variables_compute(&task, &answer, values);
}

static void print_notices(const struct update *update, const struct report *task)
{
    uint32_t tasks;
    if (*update->stale)
        dprintf(STDERR_FILENO, "ddp: notice: replaced or removed inherited variables:%s\n",
                update->stale);
    if (text_number(environment_get(update->environment, "SLURM_NTASKS"), 0, UINT32_MAX, &tasks) &&
        tasks != task->world_size)
        dprintf(STDERR_FILENO,
                "ddp: warning: SLURM_NTASKS is %u in a step of %u tasks, which misleads JAX and "
                "Lightning. Drop --preserve-env\n",
                tasks, task->world_size);
}

bool environment_apply(const struct environment *environment, const struct report *task,
                       const struct answer *answer, struct problem *problem)
{
    struct update update = {.environment = environment};
    struct values values, others;
    variables_compute(task, answer, &values);
    compute_for_others(*task, *answer, &others);
    bool copies = task->profiles & PROFILE_APPTAINER, done = true;
    for (const struct variable *variable = variables; done && variable->name; variable++) {
        const char *value = variables_value(&values, variable->name);
        const char *other = variables_value(&others, variable->name);
        char copy[64] = CONTAINER_PREFIX;
        text_append(copy, sizeof copy, "%s", variable->name);
        /* Apptainer prefers a copy, so a stale one is as harmful as the variable itself. */
        bool copied =
            copies || (variable->policy == POLICY_RENDEZVOUS && users_value(environment, copy));
        done = update_one(&update, variable->name, variable->policy, value, other) &&
               update_one(&update, copy, variable->policy, copied ? value : NULL, other);
    }
    if (!done || !environment->put(environment->context, OURS_VARIABLE, update.ours))
        return fail(problem, "cannot change the task's environment");
    if (task->rank == 0)
        print_notices(&update, task);
    return true;
}
