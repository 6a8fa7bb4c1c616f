#!/bin/bash
# pytorch/pytorch#76069: each node picks a port for itself.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun bash -c "torchrun --nnodes 2 --master_addr $head --master_port \$((29500 + SLURM_NODEID)) --node_rank \$SLURM_NODEID train.py env"
