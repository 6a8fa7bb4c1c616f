#!/bin/bash
# Each task starts an MPI job of its own.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun bash -c 'unset "${!SLURM_@}"
    /usr/bin/mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 ./mpi_sum | sed "s/^/result: /"'
