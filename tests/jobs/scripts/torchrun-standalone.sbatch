#!/bin/bash
# A single node.
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gres=gpu:2

srun torchrun --standalone --nproc_per_node=2 train.py env
