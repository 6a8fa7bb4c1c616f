#!/bin/bash
# A server and its workers from one configuration file.
#SBATCH --nodes=2
#SBATCH --ntasks=3

printf '%s\n' '0 echo result: server %t' '1-2 echo result: worker %o' >programs
srun --multi-prog programs
