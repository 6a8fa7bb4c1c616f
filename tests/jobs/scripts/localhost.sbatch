#!/bin/bash
# One node, and a program that always meets on localhost.
#SBATCH --nodes=1
#SBATCH --ntasks=2

srun python train.py localhost
