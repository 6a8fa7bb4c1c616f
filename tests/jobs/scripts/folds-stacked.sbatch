#!/bin/bash
# Separate runs share a node, each on a free port.
#SBATCH --nodes=1
#SBATCH --ntasks=2

srun torchrun --rdzv_backend=c10d --rdzv_endpoint=localhost:0 --nnodes=1 train.py env
