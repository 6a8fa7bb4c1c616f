#include "spank/step/environment.h"

#include "spank/step/apptainer.h"
#include "spank/step/ledger.h"
#include "spank/step/traits.h"
#include "spank/step/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct update {
    struct ledger ledger;
    char stale[LINE_SIZE];
};

static const char *get_own(void *unused, const char *name)
{
    (void)unused;
    return getenv(name);
}

static bool put_own(void *unused, const char *name, const char *value)
{
    (void)unused;
    return (value ? setenv(name, value, true) : unsetenv(name)) == 0;
}

const struct environment environment_own = {get_own, put_own, NULL};

/* The inherited value, unless it is empty. */
static const char *users_value(const struct environment *environment, const char *name)
{
    const char *value = environment_get(environment, name);
    return value && *value ? value : NULL;
}

uint32_t environment_kept(const struct environment *environment)
{
    uint32_t kept = 0;
    for (int i = 0; variables[i].policy == POLICY_DEFAULT; i++) {
        const char *name = variables[i].name;
        /* To Python, an empty value means off. */
        if (text_starts_with(name, "PYTHON") ? environment_get(environment, name)
                                             : users_value(environment, name))
            kept |= 1U << i;
    }
    return kept;
}

static bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* `value` is this task's, and `other` another task's; either may be NULL. */
static void replace(struct update *update, const char *name, const char *value, const char *other)
{
    const char *users = users_value(update->ledger.environment, name);
    if (users && !(same(users, value) && same(users, other)))
        text_append(update->stale, sizeof update->stale, " %s", name);
    ledger_put(&update->ledger, name, value);
}

/* Either list may be NULL. */
static void join(struct ledger *ledger, const char *name, const char *first, const char *second)
{
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", first ? first : "", first && second ? "," : "",
                 second ? second : "") < 0) {
        ledger->failed = true;
        return;
    }
    ledger_put(ledger, name, list);
    free(list);
}

static void update_one(struct update *update, const struct variable *variable, const char *value,
                       const char *other)
{
    struct ledger *ledger = &update->ledger;
    const char *name = variable->name;
    if (variable->policy == POLICY_RENDEZVOUS || variable->policy == POLICY_FOREIGN) {
        /* Apptainer prefers a copy, so a stale one is as harmful as the variable itself. */
        struct name copy = prefixed(CONTAINER_PREFIX, name);
        replace(update, name, value, other);
        if (environment_get(ledger->environment, copy.text))
            replace(update, copy.text, value, other);
    } else if (value && variable->policy == POLICY_OVERRIDE) {
        replace(update, name, value, other);
    } else if (value && variable->policy == POLICY_SETTINGS) {
        join(ledger, name, value, users_value(ledger->environment, name));
    } else if (value) {
        ledger_put(ledger, name, value);
    }
}

/* People exempt their nodes from a proxy by name, and our address is numeric. */
static void bypass_proxy(struct ledger *ledger, const char *address)
{
    static const char *const proxies[] = {"https_proxy", "http_proxy", "grpc_proxy", "all_proxy",
                                          "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"};
    /* gRPC, and so JAX, reads only those in lower case. */
    static const char *const lists[] = {"no_proxy", "NO_PROXY", "no_grpc_proxy"};
    const struct environment *environment = ledger->environment;
    bool has_proxy = false;
    for (size_t i = 0; i < COUNT_OF(proxies); i++)
        has_proxy |= users_value(environment, proxies[i]) != NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *list = users_value(environment, lists[i]);
        bool is_needed = list || (i == 0 && has_proxy);
        /* A new no_proxy would hide NO_PROXY from programs that read both. */
        if (is_needed && !list)
            list = users_value(environment, "NO_PROXY");
        if (is_needed && !same(list, "*"))
            join(ledger, lists[i], list, address);
    }
}

/* RANK=0 is right for rank 0, which prints the notice, but wrong for the rest. */
static void compute_for_others(struct report task, struct answer answer, struct values *values)
{
    task.rank = task.world_size - 1;
    task.local_rank = task.world_size > answer.nodes;
    task.device = task.visible_gpus ? task.local_rank % task.visible_gpus : 0;
    answer.node_rank = answer.nodes - 1;
    variables_compute(&task, &answer, values);
}

static void print_notices(const struct update *update, const struct report *task)
{
    uint32_t tasks;
    if (*update->stale)
        dprintf(STDERR_FILENO, "ddp: notice: replaced or removed inherited variables:%s\n",
                update->stale);
    if (text_number(environment_get(update->ledger.environment, "SLURM_NTASKS"), 0, UINT32_MAX,
                    &tasks) &&
        tasks != task->world_size)
        dprintf(STDERR_FILENO,
                "ddp: warning: SLURM_NTASKS is %u in a step of %u tasks, which misleads JAX and "
                "Lightning. Drop --preserve-env\n",
                tasks, task->world_size);
}

bool environment_apply(const struct environment *environment, const struct report *task,
                       const struct answer *answer, struct problem *problem)
{
    if (task->traits & TRAIT_PART)
        dprintf(STDERR_FILENO,
                "ddp: notice: the step on %s is part of a group that your own "
                "MASTER_ADDR describes, and gets no variables\n",
                task->node);
    if (task->traits & TRAITS_UNTOUCHED)
        return true;
    struct update update = {.ledger.environment = environment};
    struct values values, others;
    variables_compute(task, answer, &values);
    compute_for_others(*task, *answer, &others);
    for (const struct variable *variable = variables; variable->name; variable++)
        update_one(&update, variable, variables_value(&values, variable->name),
                   variables_value(&others, variable->name));
    /* TensorFlow's workers all call each other through gRPC. */
    bool all_talk = variables_value(&values, "TF_CONFIG");
    bypass_proxy(&update.ledger, all_talk ? answer->node_places : answer->master_address);
    if (task->profiles & PROFILE_APPTAINER)
        apptainer_carry(&update.ledger, task);
    if (!ledger_close(&update.ledger))
        return fail(problem, "cannot change the task's environment");
    if (task->rank == 0)
        print_notices(&update, task);
    return true;
}
