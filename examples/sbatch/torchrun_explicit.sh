#!/bin/bash
# torchrun with its rendezvous spelled out, as SuperBench does.
# ddp-run fills in each {NAME} on its node. $NAME would be expanded here, where it is not yet set.
#SBATCH --job-name=torchrun
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp ddp-run torchrun --nnodes '{NNODES}' --node_rank '{NODE_RANK}' \
    --master_addr '{MASTER_ADDR}' --master_port '{MASTER_PORT}' train.py "$@"
