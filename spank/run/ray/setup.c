#include "spank/run/ray/setup.h"

#include "libcoll/base/value.h"
#include "spank/base/ports.h"
#include "spank/step/ledger.h"
#include "spank/step/variables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool read_text(const char *name, char *buffer, size_t size)
{
    const char *value = getenv(name);
    return value && *value && text_trim(buffer, size, value, strlen(value));
}

bool setup_read_place(struct setup *setup, struct problem *problem)
{
    uint32_t tasks;
    if (!read_text("DDP_NODE_ADDR", setup->address, sizeof setup->address) ||
        !read_text("MASTER_ADDR", setup->head, sizeof setup->head) ||
        !read_text("COLL_SECRET", setup->secret, sizeof setup->secret) ||
        strlen(setup->secret) != TOKEN_SIZE - 1 ||
        !text_number(getenv("MASTER_PORT"), PORT_LOWEST, PORT_LAST_BLOCK, &setup->port) ||
        !text_number(getenv("NNODES"), 1, RANKS_MOST, &setup->nodes) ||
        !text_number(getenv("NODE_RANK"), 0, setup->nodes - 1, &setup->node_rank) ||
        !text_number(getenv("WORLD_SIZE"), 1, RANKS_MOST, &tasks))
        return fail(problem, "ddp-ray needs the variables of --ddp: srun --ddp ddp-ray ..., or "
                             "without the plugin, srun -K ddp-run ddp-ray ...");
    if (tasks != setup->nodes)
        return fail(problem,
                    "ddp-ray needs one task on each node, and this step has %u on %u. "
                    "Give --ntasks=%u --ntasks-per-node=1, and the node's CPUs with "
                    "--cpus-per-task",
                    tasks, setup->nodes, setup->nodes);
    if (!read_text("SLURMD_NODENAME", setup->node, sizeof setup->node))
        text_copy(setup->node, sizeof setup->node, setup->address);
    text_append(setup->gcs, sizeof setup->gcs, network_is_ipv6(setup->head) ? "[%s]:%u" : "%s:%u",
                setup->head, setup->port + PORT_GCS);
    return true;
}

/* Driver and cluster must be of one release, so an environment that the driver names comes first.
 */
static void find_ray(struct setup *setup)
{
    const char *driver = *setup->driver;
    text_append(setup->ray, sizeof setup->ray, "%.*sray", (int)(basename(driver) - driver), driver);
    struct stat status;
    if (stat(setup->ray, &status) != 0 || !S_ISREG(status.st_mode) || access(setup->ray, X_OK) != 0)
        text_copy(setup->ray, sizeof setup->ray, "ray");
}

bool setup_read_node(struct setup *setup, struct problem *problem)
{
    struct statvfs shared = {0};
    find_ray(setup);
    statvfs("/dev/shm", &shared);
    return grant_read(&setup->grant, &environment_own, (uint64_t)shared.f_bavail * shared.f_frsize,
                      problem);
}

/* Ray's tasks are no ranks of this step. With these, a library in one would wait for the others, or
 * take one device for all. What describes the node and its network stays. */
static void drop_rank(void)
{
    for (const struct variable *variable = variables; variable->name; variable++) {
        const char *name = variable->name;
        bool is_for_rank = strcmp(name, "JAX_LOCAL_DEVICE_IDS") == 0 ||
                           strcmp(name, "TF_CONFIG") == 0 || text_starts_with(name, "PET_");
        bool stays = text_starts_with(name, "DDP_NODE_") || strcmp(name, "DDP_RUN_ID") == 0;
        if (variable->policy == POLICY_RENDEZVOUS && !stays) {
            unsetenv(name);
            unsetenv(prefixed(CONTAINER_PREFIX, name).text);
        } else if (is_for_rank) {
            ledger_undo_one(&environment_own, name);
        }
    }
}

static bool settle_usage_report(struct problem *problem)
{
    const char *choice = getenv("RAY_USAGE_STATS_ENABLED");
    bool on = false;
    if (choice && *choice && !value_switch(choice, &on))
        return fail(problem, "RAY_USAGE_STATS_ENABLED is '%.32s': give " VALUE_SWITCH_FORMS,
                    choice);
    setenv("RAY_USAGE_STATS_ENABLED", on ? "1" : "0", true);
    /* Ray would still post that its report is off. */
    if (!on)
        setenv("RAY_USAGE_STATS_REPORT_URL", "", true);
    return true;
}

bool setup_environment(const struct setup *setup, struct problem *problem)
{
    const char *token = getenv("RAY_AUTH_TOKEN");
    drop_rank();
    setenv("RAY_ADDRESS", setup->gcs, true);
    setenv("RAY_AUTH_MODE", "token", true);
    if (!token || !*token)
        setenv("RAY_AUTH_TOKEN", setup->secret, true);
    /* The only fixed ports that no flag moves. */
    setenv("AUTOSCALER_METRIC_PORT", "0", false);
    setenv("DASHBOARD_METRIC_PORT", "0", false);
    return settle_usage_report(problem);
}
