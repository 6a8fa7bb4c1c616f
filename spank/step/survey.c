#include "spank/step/survey.h"

#include "libcoll/base/value.h"
#include "spank/step/gpu_masks.h"
#include "spank/step/open_mpi.h"
#include "spank/step/traits.h"
#include "spank/step/variables.h"

#include <string.h>
#include <unistd.h>

static const char *get_or(const struct environment *environment, const char *name,
                          const char *fallback)
{
    const char *value = environment_get(environment, name);
    return value ? value : fallback;
}

static bool get_number(const struct environment *environment, const char *name, uint32_t low,
                       uint32_t high, uint32_t *number, struct problem *problem)
{
    const char *value = get_or(environment, name, "");
    return text_number(value, low, high, number) ||
           fail(problem, "%s is '%.32s', not a number from %u to %u", name, value, low, high);
}

/* SLURM_GTIDS lists the node's ranks in rising order, and is right in heterogeneous steps. */
static bool read_ranks(struct report *report, const char *list)
{
    uint32_t second = 0;
    for (const char *item = list; *item; report->tasks++) {
        char digits[12];
        size_t length = strcspn(item, ",");
        if (!text_trim(digits, sizeof digits, item, length) ||
            !text_number(digits, report->tasks ? report->last_rank + 1 : 0, report->world_size - 1,
                         &report->last_rank))
            return false;
        if (report->tasks == 0)
            report->first_rank = report->last_rank;
        if (report->tasks == 1)
            second = report->last_rank;
        item += length + (item[length] == ',');
    }
    uint32_t first = report->first_rank, last = report->last_rank;
    if (report->tasks > 1 && last - first + 1 == report->tasks)
        text_append(report->ranks, sizeof report->ranks, "%u-%u", first, last);
    else if (report->tasks <= 4 && strlen(list) < sizeof report->ranks)
        text_copy(report->ranks, sizeof report->ranks, list);
    else
        text_append(report->ranks, sizeof report->ranks, "%u,%u,...,%u", first, second, last);
    return report->local_rank < report->tasks;
}

static bool read_layout(struct report *report, const struct environment *environment)
{
    struct problem *problem = &report->problem;
    const char *ranks = get_or(environment, "SLURM_GTIDS", "");
    return get_number(environment, "SLURM_STEP_NUM_TASKS", 1, RANKS_MOST, &report->world_size,
                      problem) &&
           get_number(environment, "SLURM_PROCID", 0, report->world_size - 1, &report->rank,
                      problem) &&
           get_number(environment, "SLURM_LOCALID", 0, report->rank, &report->local_rank,
                      problem) &&
           (read_ranks(report, ranks) ||
            fail(problem, "SLURM_GTIDS is '%.32s', not this node's ranks", ranks));
}

/* SLURM_GPUS_ON_NODE is what was granted. Which list Slurm fills depends on gres.conf. */
static bool read_gpus(struct report *report, const struct environment *environment)
{
    static const char *const lists[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                        "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL",
                                        "SLURM_STEP_GPUS"};
    if (!environment_get(environment, "SLURM_GPUS_ON_NODE"))
        return true;
    if (!get_number(environment, "SLURM_GPUS_ON_NODE", 0, GPUS_MOST, &report->gpus,
                    &report->problem))
        return false;
    uint32_t visible = 0;
    for (size_t i = 0; i < COUNT_OF(lists) && !visible; i++)
        visible = text_count_items(environment_get(environment, lists[i]));
    report->visible_gpus = visible && visible < report->gpus ? visible : report->gpus;
    gpu_masks_choose(report, environment_get(environment, "SLURMD_TRES_BIND"));
    return true;
}

/* Ranks too long for the report belong to a step that is too large for TF_CONFIG anyway. */
static bool keep_ranks(struct report *report, const struct environment *environment)
{
    const char *ranks = get_or(environment, "SLURM_GTIDS", "");
    if (report->tasks > TASK_PORTS_MOST || strlen(ranks) >= sizeof report->rank_list)
        return fail(&report->problem,
                    "%u tasks on a node are too many for --ddp=tensorflow, which takes up to %d. "
                    "One task drives all of a node's GPUs: give --ntasks-per-node=1",
                    report->tasks, TASK_PORTS_MOST);
    text_copy(report->rank_list, sizeof report->rank_list, ranks);
    return true;
}

bool survey_task(struct report *report, const struct environment *environment,
                 const struct options *options, const struct site *site)
{
    *report = (struct report){
        .release = DDP_VERSION,
        .speaks_for = 1,
        .cpus_per_task = 1,
        .attempt = options->attempt,
        .profiles = options->profiles | site->profiles,
        .kept = environment_kept(environment),
        .net_from_site = !*options->net,
        .port_low = options->port ? options->port : site->port_low,
        .port_high = options->port ? options->port + PORT_BLOCK - 1 : site->port_high,
        .task_port_low = site->port_low,
        .task_port_high = site->port_high,
    };
    text_copy(report->net, sizeof report->net, *options->net ? options->net : site->net);
    text_copy(report->node, sizeof report->node, get_or(environment, "SLURMD_NODENAME", "a node"));
    text_append(report->step, sizeof report->step, "%s.%s", get_or(environment, "SLURM_JOB_ID", ""),
                get_or(environment, "SLURM_STEP_ID", ""));
    text_number(environment_get(environment, "SLURM_CPUS_PER_TASK"), 1, UINT16_MAX,
                &report->cpus_per_task);
    text_number(environment_get(environment, "SLURM_JOB_NUM_NODES"), 1, RANKS_MOST,
                &report->job_nodes);
    return read_layout(report, environment) && read_gpus(report, environment) &&
           (!(report->profiles & PROFILE_TENSORFLOW) || keep_ranks(report, environment));
}

static bool cleans_every_container(const struct environment *environment)
{
    static const char *const names[] = {"APPTAINER_CLEANENV", "APPTAINER_CONTAINALL",
                                        "APPTAINER_COMPAT"};
    bool on = false;
    for (size_t i = 0; i < COUNT_OF(names) && !on; i++)
        value_switch(get_or(environment, names[i], "0"), &on);
    return on;
}

static bool counts_job_nodes(const struct report *report, const struct environment *environment,
                             const char *rank, const char *size)
{
    uint32_t number;
    return text_number(environment_get(environment, size), report->job_nodes, report->job_nodes,
                       &number) &&
           text_number(environment_get(environment, rank), 0, number - 1, &number);
}

/* A loop that starts a step on each node of the job. With our values, each would wait for itself.
 */
static bool is_part_of_users_group(const struct report *report,
                                   const struct environment *environment, int count,
                                   char *const *words)
{
    for (int i = 0; i < count; i++)
        if (strstr(words[i], "{MASTER_ADDR}") && !strstr(words[i], "${MASTER_ADDR}"))
            return false;
    return report->world_size == 1 && report->job_nodes > 1 &&
           *get_or(environment, "MASTER_ADDR", "") && !environment_get(environment, "DDP_RUN_ID") &&
           ((report->traits & TRAIT_OWN_MASTER && report->traits & TRAIT_LAUNCHER &&
             !report->launch.launcher) ||
            counts_job_nodes(report, environment, "RANK", "WORLD_SIZE") ||
            counts_job_nodes(report, environment, "NODE_RANK", "NNODES"));
}

void survey_command(struct report *report, const struct environment *environment, int count,
                    char *const *words)
{
    report->traits = traits_of(count, words, isatty(STDIN_FILENO), report->world_size == 1);
    launch_read(count, words, NULL, &report->launch);
    if (report->launch.launcher) {
        report->traits = (report->traits & ~(TRAIT_ALONE | TRAIT_JOINED)) | TRAIT_LAUNCHER;
        report->traits |= launch_asks_for_one_node(&report->launch) ? TRAIT_ALONE : TRAIT_JOINED;
    }
    if (is_part_of_users_group(report, environment, count, words))
        report->traits |= TRAIT_PART;
    uint32_t listed = traits_listed_gpus(count, words);
    if (report->traits & TRAIT_LAUNCHER && listed < report->visible_gpus)
        report->listed_gpus = listed;
    if (report->traits & TRAIT_CLEAN_CONTAINER || cleans_every_container(environment))
        report->profiles |= PROFILE_APPTAINER;
    /* An image's own files cannot be seen from here. */
    if (*report->net && (report->traits & TRAIT_CONTAINER || open_mpi_has_exclusions(environment)))
        report->kept |= 1U << variables_index("OMPI_MCA_btl_tcp_if_include");
}

bool survey_network(struct report *report, const char *server)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return fail(&report->problem, "cannot list the network interfaces: %m");
    bool found = *report->net
                     ? network_choose(interfaces, report->net, &report->endpoint, &report->problem)
                     : network_toward(interfaces, server, &report->endpoint, &report->beside_server,
                                      &report->problem);
    freeifaddrs(interfaces);
    return found;
}

bool survey_ports(struct report *report, struct hold *hold)
{
    if (report->rank == 0 &&
        !(report->port = ports_reserve(hold, PORT_BLOCK, report->port_low, report->port_high,
                                       "choose others with --ddp-port", &report->problem)))
        return false;
    if (report->rank != report->first_rank || !(report->profiles & PROFILE_TENSORFLOW))
        return true;
    report->task_port = ports_reserve(
        hold, report->tasks, report->task_port_low, report->task_port_high,
        "ask the cluster's administrator for more in ports=: each TensorFlow task needs one",
        &report->problem);
    return report->task_port != 0;
}

void survey_names(const struct report *report, struct answer *answer)
{
    if (*answer->named_peer && answer->nodes > 1 && !*report->net &&
        strcmp(report->own_name.address, answer->endpoint.address) != 0 &&
        !own_name_answers(answer->named_peer, answer->port + PORT_LEAST_USED))
        *answer->named_peer = '\0';
}
