#!/bin/bash
# A torchrun in each task, all in one group.
#SBATCH --nodes=1
#SBATCH --ntasks=2

srun torchrun --nnodes="$SLURM_NTASKS" --rdzv_backend=c10d --rdzv_endpoint="$HOSTNAME:29400" train.py env
