#include "spank/step/advice.h"

#include "spank/step/command.h"
#include "spank/step/traits.h"

#include <string.h>

static bool torchrun_can_form(const struct report *node, const struct report *crowded,
                              uint32_t count, struct problem *problem)
{
    if (node->command < COMMAND_TORCHRUN)
        return true;
    if (crowded)
        return fail(
            problem,
            "torchrun starts its own workers, but this step runs %u tasks on %s. Use "
            "--ntasks-per-node=1 --ntasks=%u, or drop torchrun and run the script with python",
            crowded->tasks, crowded->node, count);
    if (count > 1 && node->command == COMMAND_TORCHRUN_STANDALONE)
        return fail(problem, "torchrun --standalone cannot span %u nodes. Delete --standalone",
                    count);
    if (count > 1 && node->command == COMMAND_TORCHRUN_NO_ENDPOINT)
        return fail(problem, "torchrun --rdzv-backend=c10d without --rdzv-endpoint waits on each "
                             "node alone. Delete --rdzv-backend: no rendezvous flag is needed");
    if (node->command == COMMAND_TORCHRUN_OTHER_SIZE)
        return fail(problem,
                    "torchrun's --nnodes does not fit a step on %u node%s. Delete --nnodes: no "
                    "rendezvous flag is needed",
                    count, count == 1 ? "" : "s");
    return true;
}

static bool can_reach_master(const struct report *node, const struct report *master,
                             struct problem *problem)
{
    const char *address = node->endpoint.address, *master_address = master->endpoint.address;
    if (strcmp(node->node, master->node) == 0)
        return true;
    if (node->command == COMMAND_TORCHRUN_LOOPBACK)
        return fail(problem,
                    "torchrun on %s would look for %s on localhost. Delete --master-addr, or "
                    "--rdzv-endpoint and --rdzv-backend: no rendezvous flag is needed",
                    node->node, master->node);
    if (!*master->net)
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

/* The usual cause is --node_rank=$SLURM_NODEID, which the batch shell expands once for all. */
static bool has_one_first_node(const struct report *const *nodes, uint32_t count,
                               struct problem *problem)
{
    const struct report *first = NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (nodes[i]->command != COMMAND_TORCHRUN_FIRST_NODE)
            continue;
        if (first)
            return fail(problem,
                        "torchrun has --node-rank=0 on both %s and %s. Delete --node-rank: each "
                        "node gets its own",
                        first->node, nodes[i]->node);
        first = nodes[i];
    }
    return true;
}

bool advice_allows(const struct report *const *nodes, uint32_t count, struct problem *problem)
{
    const struct report *crowded = NULL;
    for (uint32_t i = 0; i < count && !crowded; i++)
        if (nodes[i]->tasks > 1)
            crowded = nodes[i];
    for (uint32_t i = 0; i < count; i++)
        if (!torchrun_can_form(nodes[i], crowded, count, problem) ||
            !can_reach_master(nodes[i], nodes[0], problem))
            return false;
    return has_one_first_node(nodes, count, problem);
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
        } else if (node->tasks < node->gpus && node->command == COMMAND_PLAIN &&
                   !(node->traits & (TRAIT_LAUNCHER | TRAIT_SHELL))) {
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
