#!/bin/bash
# narumiruna/pytorch-distributed-example#19: one line, with node rank 0, is run on both nodes.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
echo "python -m torch.distributed.launch --nnodes 2 --node_rank 0 --master_addr $head train.py env" >node.sh
srun bash node.sh
