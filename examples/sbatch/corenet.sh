#!/bin/bash
# CoreNet, or any program that runs once on each node and starts a process for each GPU itself.
# ddp-run fills in each {NAME}: the rank of the node's first GPU, the GPU total, a tcp:// URL.
#SBATCH --job-name=corenet
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp ddp-run corenet-train --common.config-file config.yaml --ddp.rank '{DDP_GPU_RANK}' \
    --ddp.world-size '{DDP_GPU_WORLD_SIZE}' --ddp.dist-url '{DDP_INIT_METHOD}' "$@"
