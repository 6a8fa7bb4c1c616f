#!/bin/bash
# huggingface/accelerate#2839: each node starts a world of its own. There it was DeepSpeed's launcher.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun accelerate launch --multi_gpu --num_machines 1 --num_processes 2 train.py env
