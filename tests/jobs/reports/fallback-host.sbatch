#!/bin/bash
# mlc-ai/pith-train#91: a container lacks scontrol, so each node falls back to localhost.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

cat >launch.sh <<'END'
host=$(absent-scontrol show hostnames || echo localhost)
torchrun --nnodes="${SLURM_NNODES:-1}" --rdzv-backend=c10d --rdzv-endpoint="$host:15213" train.py env
END
srun bash launch.sh
