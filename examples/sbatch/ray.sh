#!/bin/bash
# A Ray cluster of the job's nodes, with their CPUs, GPUs and memory. driver.py runs once, and calls
# ray.init() with no arguments.
#SBATCH --job-name=ray
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G

srun --ddp ddp-ray python3 driver.py "$@"
