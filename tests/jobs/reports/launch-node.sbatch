#!/bin/bash
# mlc-ai/pith-train#47: the endpoint is the host from which the job was sent.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

srun bash -c 'torchrun --nnodes 2 --rdzv-backend=c10d --rdzv-endpoint=$SLURM_SUBMIT_HOST:15213 train.py env'
