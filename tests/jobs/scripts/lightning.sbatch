#!/bin/bash
# Lightning reads Slurm's variables by itself.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --signal=USR1@90

srun python fit.py
