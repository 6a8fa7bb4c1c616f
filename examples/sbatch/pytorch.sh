#!/bin/bash
# PyTorch with one task for each GPU, and no launcher.
# On CPUs: sbatch --gres=none pytorch.sh. To test only the backend: sbatch pytorch.sh --check
#SBATCH --job-name=pytorch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=2

srun --ddp python3 train.py "$@"
