#!/bin/bash
# A wrapper turns Slurm's variables into PyTorch's.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

cat >wrapper.sh <<'END'
export RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS
export MASTER_ADDR=$SLURM_LAUNCH_NODE_IPADDR MASTER_PORT=29500
exec "$@"
END
srun bash wrapper.sh python train.py env
