#!/bin/bash
# huggingface/accelerate#2816: the batch shell expands the machine rank.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun bash -c "accelerate launch --multi_gpu --num_machines 2 --num_processes 2 --machine_rank $SLURM_NODEID \
    --main_process_ip $head --main_process_port 29500 train.py env"
