#include "spank/step/variables.h"

#include "spank/base/ports.h"
#include "spank/step/traits.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct variable variables[] = {
    {"OMP_NUM_THREADS", POLICY_DEFAULT},
    {"JAX_LOCAL_DEVICE_IDS", POLICY_DEFAULT},
    {"GLOO_SOCKET_IFNAME", POLICY_DEFAULT},
    {"NCCL_SOCKET_IFNAME", POLICY_DEFAULT},
    {"COLL_NET", POLICY_DEFAULT},
    {"OMPI_MCA_btl_tcp_if_include", POLICY_DEFAULT},
    {"PET_NPROC_PER_NODE", POLICY_DEFAULT},
    {"PET_LOCAL_ADDR", POLICY_DEFAULT},
    {"PYTHONUNBUFFERED", POLICY_DEFAULT},
    {"PYTHONFAULTHANDLER", POLICY_DEFAULT},
    {"PET_RDZV_CONF", POLICY_SETTINGS},
    {"NEURON_RT_ROOT_COMM_ID", POLICY_OVERRIDE},
    {"TF_CONFIG", POLICY_OVERRIDE},
    {"VLLM_HOST_IP", POLICY_OVERRIDE},
    {"DDP_RESTART_COUNT", POLICY_OVERRIDE},
    {"MASTER_ADDR", POLICY_RENDEZVOUS},
    {"MASTER_PORT", POLICY_RENDEZVOUS},
    {"RANK", POLICY_RENDEZVOUS},
    {"WORLD_SIZE", POLICY_RENDEZVOUS},
    {"LOCAL_RANK", POLICY_RENDEZVOUS},
    {"LOCAL_WORLD_SIZE", POLICY_RENDEZVOUS},
    {"NODE_RANK", POLICY_RENDEZVOUS},
    {"GROUP_RANK", POLICY_RENDEZVOUS},
    {"NNODES", POLICY_RENDEZVOUS},
    {"GROUP_WORLD_SIZE", POLICY_RENDEZVOUS},
    {"JAX_COORDINATOR_ADDRESS", POLICY_RENDEZVOUS},
    {"DDP_INIT_METHOD", POLICY_RENDEZVOUS},
    {"DDP_NODE_ADDR", POLICY_RENDEZVOUS},
    {"DDP_NODE_ADDRS", POLICY_RENDEZVOUS},
    {"DDP_NODE_MEMORY", POLICY_RENDEZVOUS},
    {"DDP_RUN_ID", POLICY_RENDEZVOUS},
    {"COLL_PORT", POLICY_RENDEZVOUS},
    {"COLL_SECRET", POLICY_RENDEZVOUS},
    {"DDP_DEVICE", POLICY_RENDEZVOUS},
    {"DDP_GPUS_PER_NODE", POLICY_RENDEZVOUS},
    {"DDP_GPU_RANK", POLICY_RENDEZVOUS},
    {"DDP_GPU_WORLD_SIZE", POLICY_RENDEZVOUS},
    {"PET_NNODES", POLICY_RENDEZVOUS},
    {"PET_NODE_RANK", POLICY_RENDEZVOUS},
    {"PET_MASTER_ADDR", POLICY_RENDEZVOUS},
    {"PET_MASTER_PORT", POLICY_RENDEZVOUS},
    {"LOCAL_SIZE", POLICY_RENDEZVOUS},
    {"CROSS_RANK", POLICY_RENDEZVOUS},
    {"CROSS_SIZE", POLICY_RENDEZVOUS},
    {"TORCHELASTIC_RUN_ID", POLICY_RENDEZVOUS},
    {"TORCHELASTIC_USE_AGENT_STORE", POLICY_FOREIGN},
    {"TORCHELASTIC_RESTART_COUNT", POLICY_FOREIGN},
    {"TORCHELASTIC_MAX_RESTARTS", POLICY_FOREIGN},
    {"ROLE_RANK", POLICY_FOREIGN},
    {"ROLE_WORLD_SIZE", POLICY_FOREIGN},
    {"PET_RDZV_ENDPOINT", POLICY_FOREIGN},
    {"PET_RDZV_BACKEND", POLICY_FOREIGN},
    {"PET_STANDALONE", POLICY_FOREIGN},
    {"PET_RDZV_ID", POLICY_CARRIED},
    {"CUDA_VISIBLE_DEVICES", POLICY_CARRIED},
    {"ROCR_VISIBLE_DEVICES", POLICY_CARRIED},
    {"HIP_VISIBLE_DEVICES", POLICY_CARRIED},
    {"ZE_AFFINITY_MASK", POLICY_CARRIED},
    {"GPU_DEVICE_ORDINAL", POLICY_CARRIED},
    {"OMPI_MCA_btl_tcp_if_exclude", POLICY_CARRIED},
    {"no_grpc_proxy", POLICY_CARRIED},
    {"no_proxy", POLICY_HOST}, /* Apptainer always passes these two on */
    {"NO_PROXY", POLICY_HOST},
    {"APPTAINER_ENV_FILE", POLICY_HOST},
    {NULL, POLICY_FOREIGN},
};

struct facts {
    const struct report *task;
    const struct answer *answer;
    struct values *values;
    char host[INET6_ADDRSTRLEN + 2]; /* the master, ready for a port to follow */
};

struct name prefixed(const char *prefix, const char *name)
{
    struct name whole = {""};
    text_append(whole.text, sizeof whole.text, "%s%s", prefix, name);
    return whole;
}

int variables_index(const char *name)
{
    for (int i = 0; variables[i].name; i++)
        if (strcmp(variables[i].name, name) == 0)
            return i;
    return -1;
}

PRINTF_LIKE(4)
static void set(struct facts *facts, enum origin origin, const char *name, const char *format, ...)
{
    struct value *value = &facts->values->at[facts->values->count++];
    int index = variables_index(name);
    bool kept =
        index >= 0 && variables[index].policy == POLICY_DEFAULT && facts->task->kept >> index & 1;
    value->name = name;
    value->origin = kept ? ORIGIN_USER : origin;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value->room, sizeof value->room, format, arguments);
    va_end(arguments);
    value->text = value->room;
}

static void set_long(struct facts *facts, enum origin origin, const char *name, const char *text)
{
    facts->values->at[facts->values->count++] = (struct value){name, origin, text, ""};
}

static void set_layout(struct facts *facts)
{
    const struct report *task = facts->task;
    set(facts, ORIGIN_LAYOUT, "RANK", "%u", task->rank);
    set(facts, ORIGIN_LAYOUT, "WORLD_SIZE", "%u", task->world_size);
    set(facts, ORIGIN_LAYOUT, "LOCAL_RANK", "%u", task->local_rank);
    set(facts, ORIGIN_LAYOUT, "LOCAL_WORLD_SIZE", "%u", task->tasks);
    set(facts, ORIGIN_LAYOUT, "NODE_RANK", "%u", facts->answer->node_rank);
    set(facts, ORIGIN_LAYOUT, "GROUP_RANK", "%u", facts->answer->node_rank);
    set(facts, ORIGIN_LAYOUT, "NNODES", "%u", facts->answer->nodes);
    set(facts, ORIGIN_LAYOUT, "GROUP_WORLD_SIZE", "%u", facts->answer->nodes);
    if (task->memory)
        set(facts, ORIGIN_LAYOUT, "DDP_NODE_MEMORY", "%u", task->memory);
    if (task->tasks > 1)
        set(facts, ORIGIN_LAYOUT, "OMP_NUM_THREADS", "%u", task->cpus_per_task);
}

static void set_rendezvous(struct facts *facts)
{
    const struct answer *answer = facts->answer;
    uint32_t port = answer->port + PORT_MASTER;
    set(facts, ORIGIN_ADDRESS, "MASTER_ADDR", "%s", answer->master_address);
    set(facts, ORIGIN_ADDRESS, "DDP_NODE_ADDR", "%s", answer->endpoint.address);
    if (answer->node_places && *answer->node_places)
        set_long(facts, ORIGIN_ADDRESS, "DDP_NODE_ADDRS", answer->node_places);
    set(facts, ORIGIN_PORT, "MASTER_PORT", "%u", port);
    set(facts, ORIGIN_PORT, "COLL_PORT", "%u", answer->port + PORT_COLL);
    set(facts, ORIGIN_PORT, "DDP_INIT_METHOD", "tcp://%s:%u", facts->host, port);
    set(facts, ORIGIN_PORT, "JAX_COORDINATOR_ADDRESS", "%s:%u", facts->host,
        answer->port + PORT_JAX);
    set(facts, ORIGIN_RANDOM, "DDP_RUN_ID", "%s", answer->run_id);
    set(facts, ORIGIN_RANDOM, "COLL_SECRET", "%s", answer->secret);
    if (facts->task->attempt)
        set(facts, ORIGIN_RANDOM, "DDP_RESTART_COUNT", "%u", facts->task->attempt - 1);
}

/* Its workers inherit all that they are not given anew, so what suits one process would be wrong.
 */
static bool starts_workers(const struct report *task)
{
    return task->tasks == 1 && task->traits & TRAIT_LAUNCHER;
}

static void set_gpus(struct facts *facts)
{
    const struct report *task = facts->task;
    set(facts, ORIGIN_GPUS, "DDP_GPUS_PER_NODE", "%u", report_usable_gpus(task));
    set(facts, ORIGIN_GPUS, "DDP_GPU_RANK", "%u", facts->answer->gpu_rank);
    set(facts, ORIGIN_GPUS, "DDP_GPU_WORLD_SIZE", "%u", facts->answer->gpus);
    if (!task->visible_gpus || (starts_workers(task) && task->visible_gpus > 1))
        return;
    uint32_t device = task->device;
    bool alone = task->has_gpus_alone;
    char all[4 * GPUS_MOST] = "";
    text_append(all, sizeof all, "%u", alone ? 0 : device);
    for (uint32_t i = 1; alone && i < task->visible_gpus; i++)
        text_append(all, sizeof all, ",%u", i);
    set(facts, ORIGIN_GPUS, "DDP_DEVICE", "%u", device);
    set(facts, ORIGIN_GPUS, "JAX_LOCAL_DEVICE_IDS", "%s", all);
}

static bool name_resolves_to_endpoint(const struct facts *facts)
{
    return strcmp(facts->task->own_name.address, facts->answer->endpoint.address) == 0;
}

/* A name on another network is left to serve where it can, since that may be the faster one. */
static bool name_serves_peers(const struct facts *facts)
{
    return name_resolves_to_endpoint(facts) || *facts->answer->named_peer;
}

/* Never PET_RDZV_ENDPOINT, which would beat the user's own --master-addr. Nor PET_RDZV_ID, which
 * would keep apart the steps that a loop starts for one rendezvous. */
static void set_torchrun(struct facts *facts)
{
    const struct report *task = facts->task;
    const struct answer *answer = facts->answer;
    if (task->gpus)
        set(facts, ORIGIN_TORCHRUN, "PET_NPROC_PER_NODE", "%u", report_usable_gpus(task));
    if (answer->nodes > 1 && traits_keep_to_node(task->traits))
        return;
    set(facts, ORIGIN_TORCHRUN, "PET_NNODES", "%u", answer->nodes);
    set(facts, ORIGIN_TORCHRUN, "PET_NODE_RANK", "%u", answer->node_rank);
    set(facts, ORIGIN_TORCHRUN, "PET_MASTER_ADDR", "%s", answer->master_address);
    /* Such steps may also count on torchrun's default port. */
    if (!(task->traits & TRAIT_OWN_MASTER && answer->nodes < task->job_nodes))
        set(facts, ORIGIN_TORCHRUN, "PET_MASTER_PORT", "%u", answer->port + PORT_MASTER);
    /* c10d's host knows itself only by what its name resolves to. Should the endpoint be another
     * node, this one serves a store that nobody calls. */
    if (answer->node_rank == 0 && !name_resolves_to_endpoint(facts))
        set(facts, ORIGIN_HOSTNAME, "PET_RDZV_CONF", "is_host=1");
    if (answer->nodes > 1 && !name_serves_peers(facts))
        set(facts, ORIGIN_HOSTNAME, "PET_LOCAL_ADDR", "%s", answer->endpoint.address);
}

static void set_network(struct facts *facts)
{
    const char *interface = facts->answer->endpoint.interface;
    if (*facts->task->net) {
        set(facts, ORIGIN_NET, "GLOO_SOCKET_IFNAME", "%s", interface);
        /* Without the '=', NCCL takes eth1 for a prefix of eth10. It knows no aliases. */
        set(facts, ORIGIN_NET, "NCCL_SOCKET_IFNAME", "=%.*s", (int)strcspn(interface, ":"),
            interface);
        set(facts, ORIGIN_NET, "COLL_NET", "%s", facts->task->net);
        set(facts, ORIGIN_NET, "OMPI_MCA_btl_tcp_if_include", "%s", interface);
    } else if (!name_serves_peers(facts)) {
        set(facts, ORIGIN_HOSTNAME, "GLOO_SOCKET_IFNAME", "%s", interface);
    }
}

static void set_profiles(struct facts *facts)
{
    const struct answer *answer = facts->answer;
    if (answer->task_places && *answer->task_places) {
        char *config = facts->values->tf_config;
        snprintf(config, sizeof facts->values->tf_config,
                 "{\"cluster\":{\"worker\":[%s]},\"task\":{\"type\":\"worker\",\"index\":%u}}",
                 answer->task_places, facts->task->rank);
        set_long(facts, ORIGIN_PROFILE, "TF_CONFIG", config);
    }
    if (facts->task->profiles & PROFILE_VLLM)
        set(facts, ORIGIN_PROFILE, "VLLM_HOST_IP", "%s", answer->endpoint.address);
    if (facts->task->profiles & PROFILE_DEEPSPEED) {
        if (!starts_workers(facts->task))
            set(facts, ORIGIN_PROFILE, "LOCAL_SIZE", "%u", facts->task->tasks);
        set(facts, ORIGIN_PROFILE, "CROSS_RANK", "%u", answer->node_rank);
        set(facts, ORIGIN_PROFILE, "CROSS_SIZE", "%u", answer->nodes);
    }
    if (facts->task->profiles & PROFILE_NEURON) {
        set(facts, ORIGIN_PROFILE, "TORCHELASTIC_RUN_ID", "%s", answer->run_id);
        set(facts, ORIGIN_PROFILE, "NEURON_RT_ROOT_COMM_ID", "%s:%u", facts->host,
            answer->port + PORT_NEURON);
    }
}

void variables_compute(const struct report *task, const struct answer *answer,
                       struct values *values)
{
    struct facts facts = {task, answer, values, ""};
    bool ipv6 = network_is_ipv6(answer->master_address);
    text_append(facts.host, sizeof facts.host, ipv6 ? "[%s]" : "%s", answer->master_address);
    values->count = 0;
    if (task->traits & TRAITS_UNTOUCHED)
        return;
    set_layout(&facts);
    set_rendezvous(&facts);
    if (answer->gpus)
        set_gpus(&facts);
    if (answer->nodes == task->world_size)
        set_torchrun(&facts);
    set_network(&facts);
    set_profiles(&facts);
    /* A rank that is ended for a peer's failure flushes nothing. */
    set(&facts, ORIGIN_PYTHON, "PYTHONUNBUFFERED", "1");
    set(&facts, ORIGIN_PYTHON, "PYTHONFAULTHANDLER", "1");
}

const char *variables_value(const struct values *values, const char *name)
{
    for (const struct value *value = values->at; value < values->at + values->count; value++)
        if (strcmp(value->name, name) == 0)
            return value->origin == ORIGIN_USER ? NULL : value->text;
    return NULL;
}
