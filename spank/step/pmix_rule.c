#include "spank/step/pmix_rule.h"

/* Slurm's tickets 16817 and 22611. */
static bool can_hang_srun(struct step_shape shape)
{
    if (shape.joins_components && shape.release < 2411)
        return true;
    return shape.in_heterogeneous_job && shape.release >= 2405 && shape.release < 2505;
}

enum pmix_rule pmix_rule(const struct site *site, const struct options *options,
                         struct step_shape shape)
{
    if (options->profiles & PROFILE_MPI)
        return PMIX_YES;
    if (site->mpi == MPI_NEVER || can_hang_srun(shape))
        return PMIX_NO;
    return site->mpi == MPI_ALWAYS || site->profiles & PROFILE_MPI ? PMIX_YES : PMIX_IF_LINKED;
}
