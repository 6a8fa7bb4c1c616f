#!/bin/bash
# The same with a bare command, whose program would pick its share by SLURM_PROCID.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun torchrun --nnodes=1 --nproc_per_node=1 train.py env
