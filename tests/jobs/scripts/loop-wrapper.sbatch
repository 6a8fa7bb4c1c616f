#!/bin/bash
# A step for each node, whose script takes the master from the job's variables.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

cat >node.sh <<'END'
torchrun --nnodes 2 --node_rank "$1" --rdzv_endpoint "$MASTER_ADDR:$MASTER_PORT" train.py env
END
mapfile -t nodes < <(scontrol show hostnames)
export MASTER_ADDR=${nodes[0]} MASTER_PORT=29501
for i in 0 1; do
    srun -N1 -n1 -w "${nodes[i]}" bash node.sh $i &
done
wait
