#!/bin/bash
# Each node trains a fold of its own.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun bash -c 'FOLD=$SLURM_PROCID torchrun --standalone train.py env'
