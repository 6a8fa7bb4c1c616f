/* A plugin that stands before ours as pyxis does, and acts as variables of the step say. */
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(container, 1)

static bool is_meant(spank_t spank, const char *name)
{
    char wanted[64], node[64];
    return spank_getenv(spank, name, wanted, sizeof wanted) == ESPANK_SUCCESS &&
           spank_getenv(spank, "SLURMD_NODENAME", node, sizeof node) == ESPANK_SUCCESS &&
           strcmp(wanted, node) == 0;
}

static void copy(spank_t spank, const char *from, const char *to)
{
    char value[64];
    if (spank_getenv(spank, from, value, sizeof value) == ESPANK_SUCCESS)
        spank_setenv(spank, to, value, true);
}

/* What pyxis and enroot's PyTorch hook leave in a task's environment. */
static void enter_pytorch_image(spank_t spank)
{
    spank_setenv(spank, "PYTORCH_VERSION", "2.5.0", true);
    spank_setenv(spank, "MASTER_ADDR", "n1", true);
    spank_setenv(spank, "MASTER_PORT", "61007", true);
    spank_setenv(spank, "OMP_NUM_THREADS", "1", true);
    copy(spank, "SLURM_NTASKS", "WORLD_SIZE");
    copy(spank, "SLURM_PROCID", "RANK");
    copy(spank, "SLURM_LOCALID", "LOCAL_RANK");
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    if (is_meant(spank, "IMPORT_IS_SLOW_ON"))
        sleep(4);
    if (is_meant(spank, "IMPORT_FAILS_ON"))
        _exit(EXIT_FAILURE);
    if (is_meant(spank, "PYTORCH_IMAGE_ON"))
        enter_pytorch_image(spank);
    return 0;
}
