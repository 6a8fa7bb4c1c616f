#!/bin/bash
# pytorch/pytorch#73656: is_host is worked out once, for all nodes.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun torchrun --nnodes 2 --rdzv_backend c10d --rdzv_endpoint "$head:29400" --rdzv_conf is_host=0 train.py env
