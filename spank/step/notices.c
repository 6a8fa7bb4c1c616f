#include "spank/step/notices.h"

#include <envz.h>
#include <string.h>

static bool has_any_variable(const struct loaded *process, const char *const *names)
{
    const struct surroundings *own = process->surroundings;
    while (*names && !envz_get(own->variables, own->length, *names))
        names++;
    return *names != NULL;
}

static bool has_mpi_without_pmi(const struct loaded *process)
{
    /* From Slurm, or from an mpirun inside the task. */
    static const char *const pmi[] = {"PMIX_RANK", "PMI_RANK",          "PMI_ID",
                                      "PMI_FD",    "I_MPI_PMI_LIBRARY", "OMPI_COMM_WORLD_RANK",
                                      NULL};
    const char *maps = process->maps;
    bool is_linked =
        strstr(maps, "/libmpi.") || strstr(maps, "/libmpi_") || strstr(maps, "/libmpich");
    /* Some builds of PyTorch link MPI for a backend that few use. Open MPI 4 loads a PML in
     * MPI_Init. */
    bool is_meant =
        !strstr(maps, "/libtorch") || strstr(maps, "/mpi4py/MPI.") || strstr(maps, "/mca_pml_");
    return is_linked && is_meant && !has_any_variable(process, pmi);
}

/* Beside these, TensorFlow only reads data or writes summaries, or something else joins the ranks.
 */
static bool has_tensorflow_without_cluster(const struct loaded *process)
{
    static const char *const others[] = {"/libtorch", "/jaxlib/", "/horovod/", "/libmpi",
                                         "/_raylet."};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strstr(process->maps, others[i]))
            return false;
    return strstr(process->maps, "/libtensorflow") &&
           !has_any_variable(process, (const char *const[]){"TF_CONFIG", NULL});
}

const struct notice notices[] = {
    {has_mpi_without_pmi, 2,
     "several ranks have loaded MPI, but have no PMI to meet through, so each is an MPI world of "
     "its own. If they are to form one, use --ddp=mpi (with ddp-run, srun --mpi=pmix)"},
    {has_tensorflow_without_cluster, 2,
     "several ranks have loaded TensorFlow, but were started without TF_CONFIG. Unless the program "
     "makes its own cluster, each trains alone. For one world, use --ddp=tensorflow"},
    {0},
};

uint32_t notices_signs(const struct loaded *process)
{
    uint32_t signs = 0;
    for (uint32_t i = 0; notices[i].text; i++)
        signs |= (uint32_t)notices[i].is_shown_by(process) << i;
    return signs;
}
