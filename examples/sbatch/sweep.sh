#!/bin/bash
# A job array that sweeps the learning rate. Its jobs may share nodes: each gets its own ports.
#SBATCH --job-name=sweep
#SBATCH --array=0-3
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

rates=(0.0003 0.001 0.003 0.01)
lr=${rates[SLURM_ARRAY_TASK_ID]}
# A job that Slurm has requeued starts again, and leaves the earlier try's metrics alone.
name=sweep-$SLURM_ARRAY_JOB_ID-lr$lr${SLURM_RESTART_COUNT:+-restart$SLURM_RESTART_COUNT}
srun --ddp ddp-mlp --batch-size 32 --epochs 20 --optimizer adam --lr "$lr" \
    --metrics "$name.jsonl" "$@"
