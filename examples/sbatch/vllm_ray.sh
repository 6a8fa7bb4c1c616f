#!/bin/bash
# sbatch vllm_ray.sh MODEL [FLAG...]: one model over all GPUs, on Ray. ddp-run fills in each {NAME}.
# The first node serves on port 8000, to anyone unless you export VLLM_API_KEY.
#SBATCH --job-name=vllm-ray
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G

srun --ddp=vllm ddp-run ddp-ray vllm serve "$@" --distributed-executor-backend ray \
    --tensor-parallel-size '{DDP_GPUS_PER_NODE}' --pipeline-parallel-size '{NNODES}'
