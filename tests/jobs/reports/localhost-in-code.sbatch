#!/bin/bash
# pytorch/pytorch#76069: the program names localhost as the master, on every node.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun --ddp-watch=5 python train.py localhost
