#!/bin/bash
# Steps that are no training: copy data to each node, watch in the background, and tidy up.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

echo data >set
srun --overlap sleep 600 &
srun --overlap cp set /dev/shm/set
srun --overlap --export=NONE /bin/sh -c 'read -r word </dev/shm/set; echo "result: $SLURM_PROCID $word"'
srun --overlap rm /dev/shm/set
kill $!
