#!/bin/bash
# The reference trainer on several nodes. Arguments go to ddp-mlp.
#SBATCH --job-name=ddp-mlp
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2

srun --ddp ddp-mlp --batch-size 32 --epochs 20 --optimizer adam "$@"
