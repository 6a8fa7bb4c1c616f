#!/bin/bash
# A job that outlasts pre-emption and its own time limit: it saves, is requeued, and resumes.
#SBATCH --job-name=preemptible
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# On pre-emption Slurm sends SIGTERM, on which the ranks save, and requeues the job itself.
srun --ddp ddp-mlp --batch-size 32 --epochs 1000 --optimizer adam \
    --checkpoint "job-$SLURM_JOB_ID.safetensors" --checkpoint-interval 1000 --resume "$@" &

# Two minutes before the time limit it signals only this script: save, then queue again.
trap 'kill -USR1 $! && wait $! && scontrol requeue "$SLURM_JOB_ID"' USR1
wait $!
