#!/bin/bash
# The older launcher, in a script for platforms where RANK and WORLD_SIZE count nodes.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR=$head MASTER_PORT=8214 WORLD_SIZE=2
srun bash -c 'export RANK=$SLURM_NODEID
    python -m torch.distributed.launch --nnodes=$WORLD_SIZE --node_rank=$RANK \
        --master_addr=$MASTER_ADDR --master_port=$MASTER_PORT train.py env'
