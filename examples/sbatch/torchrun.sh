#!/bin/bash
# torchrun with one task on each node, which starts a worker for each GPU. It needs no flags, and
# the file is the same for one node or many: sbatch --nodes=8 torchrun.sh
#SBATCH --job-name=torchrun
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp torchrun train.py "$@"
