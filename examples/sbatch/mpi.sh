#!/bin/bash
# An MPI program in HugeCTR's style: one task on each node drives all its GPUs. Slurm starts it
# through PMIx, with no mpirun. --ddp-net keeps MPI's and NCCL's sockets on one interface or subnet.
#SBATCH --job-name=mpi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp=mpi --ddp-net=ib0 python3 train.py "$@"

# The same in a container, through pyxis:
#
# export PMIX_MCA_gds=hash PMIX_MCA_psec=native
# srun --ddp=mpi --ddp-net=ib0 --container-image=./hugectr.sqsh --container-mounts="$PWD:/workspace" \
#     python3 /workspace/train.py "$@"
