#!/bin/bash
# The program prefers RANK to Slurm's variables, and meets through a file.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun python train.py either --url "file://$PWD/store.$SLURM_JOB_ID"
