#!/bin/bash
# One configuration file for all nodes, whose machine_rank c10d ignores.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
printf '%s\n' 'compute_environment: LOCAL_MACHINE' 'distributed_type: MULTI_GPU' 'machine_rank: 0' \
    'num_machines: 2' 'num_processes: 2' >config.yaml
srun accelerate launch --config_file config.yaml --rdzv_backend c10d --main_process_ip "$head" \
    --main_process_port 29500 train.py env
