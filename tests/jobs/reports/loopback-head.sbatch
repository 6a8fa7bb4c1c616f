#!/bin/bash
# nebius/nebius-solutions-library#177: the first node's name resolves to loopback there.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

address=127.0.1.1
srun torchrun --nnodes 2 --rdzv_id 101 --rdzv_backend c10d --rdzv_endpoint "$address:29500" train.py env
