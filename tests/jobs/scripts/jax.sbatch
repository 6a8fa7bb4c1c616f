#!/bin/bash
# So does JAX.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

set -o pipefail
srun python jax_mean.py | sed 's/^rank /result: &/'
