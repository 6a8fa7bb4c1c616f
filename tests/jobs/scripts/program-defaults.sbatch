#!/bin/bash
# The program finds the first node itself, unless it is told of a master.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2

srun --kill-on-bad-exit=1 --cpu-bind=none python train.py defaults
