#include "spank/step/advice.h"

#include "spank/step/ruling.h"
#include "spank/step/traits.h"

#include <stdlib.h>
#include <string.h>

static bool can_reach_master(const struct report *node, const struct report *master,
                             struct problem *problem)
{
    const char *address = node->endpoint.address, *master_address = master->endpoint.address;
    if (strcmp(node->node, master->node) == 0 || !*master->net)
        return true;
    if (network_is_loopback(master_address))
        return fail(problem,
                    "%s cannot reach %s on %s, which is loopback. Choose another with "
                    "--ddp-net",
                    node->node, master->node, master->net);
    if (network_is_ipv6(address) != network_is_ipv6(master_address))
        return fail(problem, "%s has %s, but %s has %s. Give --ddp-net a subnet that both are on",
                    master->node, master_address, node->node, address);
    return true;
}

/* What a node's command will do once it has the variables of variables.c. */
static struct doings foresee(const struct report *const *nodes, uint32_t count, uint32_t index)
{
    struct doings doings = {.launch = nodes[index]->launch, .is_stuck = true};
    struct launch *launch = &doings.launch;
    if (launch->launcher != LAUNCHER_TORCHRUN || count != nodes[index]->world_size ||
        launch_asks_for_one_node(launch))
        return doings;
    if (!launch_has_own(launch, SETTING_NODES))
        launch->least = launch->most = count;
    if (!launch_has_own(launch, SETTING_NODE_RANK))
        launch->node_rank = index;
    if (launch->rendezvous == RENDEZVOUS_STATIC && !launch_has_own(launch, SETTING_HOST) &&
        !launch_has_own(launch, SETTING_ENDPOINT))
        text_copy(launch->venue.host, sizeof launch->venue.host, nodes[0]->node);
    doings.meets_on_our_port = launch_leaves_meeting_to_variables(launch);
    return doings;
}

/* What is only doubtful is left to the watchers, which see more. */
static bool launchers_can_meet(const struct report *const *nodes, uint32_t count,
                               struct problem *problem)
{
    struct doings *doings = calloc(count + 1, sizeof *doings);
    struct launch_row *rows = calloc(count + 1, sizeof *rows);
    for (uint32_t i = 0; doings && rows && i < count; i++) {
        doings[i] = foresee(nodes, count, i);
        rows[i] = (struct launch_row){&doings[i], nodes[i]->node, nodes[i]->tasks, i};
    }
    bool can_meet = !doings || !rows || ruling_give(rows, count, problem) != RULING_REFUSED;
    free(doings);
    free(rows);
    return can_meet;
}

bool advice_allows(const struct report *const *nodes, uint32_t count, struct problem *problem)
{
    for (uint32_t i = 0; i < count; i++)
        if (!can_reach_master(nodes[i], nodes[0], problem))
            return false;
    return launchers_can_meet(nodes, count, problem);
}

/* With the count of tasks, since an --ntasks that is there already beats --ntasks-per-node. */
static void word_task_per_gpu(char *flags, size_t size, const struct report *const *nodes,
                              uint32_t count)
{
    uint32_t most = 0;
    bool even = true;
    for (uint32_t i = 0; i < count; i++) {
        most = nodes[i]->gpus > most ? nodes[i]->gpus : most;
        even &= nodes[i]->gpus == nodes[0]->gpus;
    }
    snprintf(flags, size, "--ntasks=%u --ntasks-per-node=%u", most * count, most);
    if (!even)
        text_append(flags, size, " --gpus-per-node=%u", most);
}

void advice_warn(FILE *log, const struct report *const *nodes, uint32_t count)
{
    const struct report *sharing = NULL, *bound = NULL, *idling = NULL;
    uint32_t idle = 0;
    for (uint32_t i = count; i-- > 0;) {
        const struct report *node = nodes[i];
        if (node->gpus && node->tasks > node->gpus) {
            sharing = node;
        } else if (node->visible_gpus < node->gpus) {
            bound = node;
        } else if (node->tasks < node->gpus &&
                   !(node->traits & (TRAIT_LAUNCHER | TRAIT_SHELL | TRAIT_COUNTS_GPUS)) &&
                   !(node->profiles & (PROFILE_TENSORFLOW | PROFILE_VLLM))) {
            idling = node;
            idle += node->gpus - node->tasks;
        }
    }
    char flags[96];
    word_task_per_gpu(flags, sizeof flags, nodes, count);
    if (sharing)
        fprintf(
            log,
            "ddp: warning: %u tasks share %u GPU%s on %s, which NCCL refuses. Give the job %s\n",
            sharing->tasks, sharing->gpus, sharing->gpus == 1 ? "" : "s", sharing->node, flags);
    else if (bound)
        fprintf(log,
                "ddp: warning: each task on %s sees %u of its %u GPUs, so LOCAL_RANK is no device "
                "number (DDP_DEVICE is) and NCCL may lose its direct paths. Use "
                "--gpus-per-node=%u without --gpus-per-task or --gpu-bind\n",
                bound->node, bound->visible_gpus, bound->gpus, bound->gpus);
    else if (idling)
        fprintf(
            log,
            "ddp: warning: %u GPU%s may idle, because there are fewer tasks than GPUs. Give the "
            "job %s, or use one task per node with torchrun\n",
            idle, idle == 1 ? "" : "s", flags);
}
