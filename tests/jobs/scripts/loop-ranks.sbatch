#!/bin/bash
# A step for each rank, with no launcher.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

mapfile -t nodes < <(scontrol show hostnames)
export MASTER_ADDR=${nodes[0]} MASTER_PORT=29502 WORLD_SIZE=2
for i in 0 1; do
    RANK=$i srun -N1 -n1 -w "${nodes[i]}" python train.py env &
done
wait
