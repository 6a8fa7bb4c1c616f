#!/bin/bash
# A launcher's line is built in a variable, and each task expands its own rank.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export LAUNCHER="python -u -m torch.distributed.run --nnodes $SLURM_NNODES --nproc_per_node 1 \
    --rdzv_endpoint $head:6000 --rdzv_backend c10d --max_restarts 0 --tee 3"
srun --wait=60 --kill-on-bad-exit=1 bash -c "$LAUNCHER --node_rank \$SLURM_PROCID train.py env" 2>&1 | tee main.log
