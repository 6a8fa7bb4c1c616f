#!/bin/bash
# A site guide's: the script exports the master, and the program takes its rank from Slurm.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR=$head MASTER_PORT=$((10000 + SLURM_JOB_ID % 10000)) WORLD_SIZE=$SLURM_NTASKS
srun python train.py slurm
