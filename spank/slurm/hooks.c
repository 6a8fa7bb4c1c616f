/* Slurm's entry points, routed by context. None returns an error: a required plugin that does can
 * drain a node, and an optional one is ignored. */
#include "spank/slurm/client_side.h"
#include "spank/slurm/node_side.h"

#include <stdbool.h>

SPANK_PLUGIN(ddp, 1)

static bool in_client(void)
{
    return spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    if (in_client() || spank_context() == S_CTX_REMOTE)
        client_side_register(spank, count, arguments);
    return 0;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    if (in_client())
        client_side_prepare();
    else if (spank_context() == S_CTX_REMOTE)
        node_side_prepare(spank, count, arguments);
    return 0;
}

int slurm_spank_local_user_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    client_side_launch(spank);
    return 0;
}

int slurm_spank_user_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    node_side_greet(spank);
    return 0;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    node_side_start_task(spank);
    return 0;
}

int slurm_spank_task_exit(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    node_side_end_task(spank);
    return 0;
}

int slurm_spank_exit(spank_t spank, int count, char **arguments)
{
    (void)spank, (void)count, (void)arguments;
    if (in_client())
        client_side_finish();
    else if (spank_context() == S_CTX_REMOTE)
        node_side_finish();
    return 0;
}
