#!/bin/bash
# A job array that sweeps the learning rate. Its jobs may share nodes: each gets its own ports.
#SBATCH --job-name=sweep
#SBATCH --array=0-3
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

rates=(0.0003 0.001 0.003 0.01)
lr=${rates[SLURM_ARRAY_TASK_ID]}
srun --ddp ddp-mlp --batch-size 32 --epochs 20 --optimizer adam --lr "$lr" \
    --metrics "sweep-$SLURM_ARRAY_JOB_ID-lr$lr.jsonl" "$@"
