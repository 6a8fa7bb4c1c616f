#!/bin/bash
# JAX with one task for each GPU. train.py calls jax.distributed.initialize() with no arguments.
# With --ntasks-per-node=1, each task drives all the GPUs of its node instead.
#SBATCH --job-name=jax
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=2

srun --ddp python3 train.py "$@"
