#!/bin/bash
# Accelerate's default file for CPUs. It starts no workers, so its machine_rank means nothing.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export HF_HOME=$PWD WORLD_SIZE=2
mkdir -p accelerate
printf '%s\n' 'compute_environment: LOCAL_MACHINE' 'distributed_type: MULTI_CPU' 'use_cpu: true' \
    'machine_rank: 0' 'num_machines: 2' 'num_processes: 2' "main_process_ip: $head" \
    'main_process_port: 29500' >accelerate/default_config.yaml
srun bash -c 'RANK=$SLURM_PROCID accelerate launch train.py env'
