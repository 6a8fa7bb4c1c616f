#!/bin/bash
# DeepSpeed's launcher, once on each node and with no ssh. ddp-run fills in each {NAME}.
# It numbers the GPUs from 0, so take whole nodes unless your site hides other jobs' GPUs.
#SBATCH --job-name=deepspeed
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

hostfile=deepspeed-$SLURM_JOB_ID.hosts
trap 'rm -f "$hostfile"' EXIT
scontrol show hostnames | sed "s/$/ slots=${SLURM_GPUS_ON_NODE:-1}/" >"$hostfile"

srun --ddp ddp-run deepspeed --hostfile "$hostfile" --no_ssh --node_rank '{NODE_RANK}' \
    --master_addr '{MASTER_ADDR}' --master_port '{MASTER_PORT}' train.py "$@"
