#!/bin/bash
# A repository's script for any cluster, with a default for each setting.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

cat >pretrain.sh <<'END'
arguments=(--nproc_per_node "${GPUS_PER_NODE:-1}" --nnodes "${NNODES:-1}" --node_rank "${NODE_RANK:-0}"
    --master_addr "${MASTER_ADDR:-localhost}" --master_port "${MASTER_PORT:-6000}")
torchrun "${arguments[@]}" train.py env
END
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR=$head NNODES=2
srun bash -c 'NODE_RANK=$SLURM_NODEID bash pretrain.sh'
