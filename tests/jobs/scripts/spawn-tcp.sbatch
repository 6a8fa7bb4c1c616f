#!/bin/bash
# A task on each node spawns its own workers, which meet at a URL.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun python train.py spawn --url "tcp://$head:23456"
