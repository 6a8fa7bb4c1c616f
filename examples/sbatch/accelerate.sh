#!/bin/bash
# Hugging Face Accelerate, with its launcher once on each node. ddp-run fills in each {NAME}.
# For FSDP, put --use_fsdp and your --fsdp_* flags in place of --multi_gpu; the rest stays.
#SBATCH --job-name=accelerate
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp ddp-run accelerate launch --multi_gpu --num_machines '{NNODES}' \
    --num_processes '{DDP_GPU_WORLD_SIZE}' --machine_rank '{NODE_RANK}' \
    --main_process_ip '{MASTER_ADDR}' --main_process_port '{MASTER_PORT}' train.py "$@"
