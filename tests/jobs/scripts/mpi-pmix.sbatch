#!/bin/bash
# An MPI program behind a wrapper, with the site's own --mpi.
#SBATCH --nodes=2
#SBATCH --ntasks=3

srun --mpi=pmix bash -c './mpi_sum | sed "s/^/result: /"'
