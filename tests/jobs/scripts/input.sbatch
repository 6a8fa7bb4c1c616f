#!/bin/bash
# The tasks read the script's input.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

echo list | srun --unbuffered sed 's/^/result: /'
