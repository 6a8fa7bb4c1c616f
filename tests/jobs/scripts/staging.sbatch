#!/bin/bash
# Steps that are no training: copy data to each node, watch in the background, and tidy up.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

echo data >data
srun --overlap sleep 600 &
srun --overlap cp data /dev/shm/data
srun --overlap --export=NONE /bin/sh -c 'read -r word </dev/shm/data; echo "result: $SLURM_PROCID $word"'
srun --overlap rm /dev/shm/data
kill $!
