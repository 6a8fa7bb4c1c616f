#!/bin/bash
# PyTorch that outlasts a crash, a hang or a lost node. Of these nodes one is a spare.
# Put any program on the srun line that saves now and then, and resumes by itself.
# The node that runs this script cannot be replaced. On CPUs: sbatch --gres=none surviving.sh
#SBATCH --job-name=surviving
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=2
#SBATCH --no-kill

# Set the hang limit above the longest time for which one rank works alone.
srun --ddp --ddp-restarts=5 --ddp-spares=1 --ddp-hang-limit=10m \
    --ddp-events="events-$SLURM_JOB_ID.jsonl" python3 train.py "$@"
