#!/bin/bash
# sbatch vllm.sh MODEL [FLAG...]: one model over all GPUs, by vLLM's own multi-node flags.
# The first node serves on port 8000, to anyone unless you export VLLM_API_KEY.
#SBATCH --job-name=vllm
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp=vllm bash -c '[ "$NODE_RANK" = 0 ] || set -- "$@" --headless
    exec vllm serve "$@" --distributed-executor-backend mp \
        --tensor-parallel-size "$DDP_GPUS_PER_NODE" --pipeline-parallel-size "$NNODES" \
        --nnodes "$NNODES" --node-rank "$NODE_RANK" \
        --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT"' vllm "$@"
