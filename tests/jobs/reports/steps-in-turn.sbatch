#!/bin/bash
# huggingface/accelerate#2265: a step for each node, but one after the other.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

mapfile -t nodes < <(scontrol show hostnames)
for i in 0 1; do
    srun -N1 -n1 -w "${nodes[i]}" accelerate launch --multi_gpu --num_machines 2 --num_processes 2 --machine_rank $i \
        --main_process_ip "${nodes[0]}" --main_process_port 29500 train.py env
done
