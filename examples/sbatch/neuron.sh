#!/bin/bash
# AWS Neuron over EFA, with one task for each NeuronCore: a trn1.32xlarge has 32.
# The neuron profile gives torch-xla its run id, and the runtime a root address on a reserved port.
#SBATCH --job-name=neuron
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --exclusive

export FI_PROVIDER=efa FI_EFA_USE_DEVICE_RDMA=1 FI_EFA_FORK_SAFE=1
srun --ddp=neuron python3 train.py "$@"
