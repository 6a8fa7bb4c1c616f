#!/bin/bash
# A step for each node, with all of torchrun's flags.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

mapfile -t nodes < <(scontrol show hostnames)
for i in 0 1; do
    srun -N1 -n1 -w "${nodes[i]}" torchrun --nnodes 2 --node_rank $i --master_addr "${nodes[0]}" train.py env &
done
wait
