#!/bin/bash
# Runs ddp-mlp with this script's arguments: on this machine, in a Slurm allocation, or by hand on
# each of several hosts.
#
#   PARALLELISM_TYPE    data_parallel (default) or tensor_parallel
#   PROCESSES_PER_NODE  default 2; in an allocation, the job's own
#   NNODES              default 1; in an allocation, the job's own
#   NODE_RANK           this host's number, from 0; Slurm needs none
#   MASTER_ADDR         the address of host 0; Slurm needs none
#   MASTER_PORT         default 29503; in an allocation, a free one
set -euo pipefail
shopt -s extglob

die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# Files of settings written on Windows leave a carriage return on every value.
for name in PARALLELISM_TYPE PROCESSES_PER_NODE NNODES NODE_RANK MASTER_ADDR MASTER_PORT; do
    value=${!name:-}
    printf -v "$name" %s "${value//[[:space:]]/}"
done
for name in PROCESSES_PER_NODE NNODES NODE_RANK MASTER_PORT; do
    [[ ${!name} =~ ^[0-9]{0,9}$ ]] || die "$name must be a whole number, not '${!name}'"
    [[ -z ${!name} ]] || printf -v "$name" %d "$((10#${!name}))"
    [[ ${!name} != 0 || $name == NODE_RANK ]] || die "$name must be at least 1"
done
case ${PARALLELISM_TYPE,,} in
'' | data?([-_]parallel)) parallelism=data ;;
tensor?([-_]parallel)) parallelism=tensor ;;
*) die "PARALLELISM_TYPE must be data_parallel or tensor_parallel, not '$PARALLELISM_TYPE'" ;;
esac

# The ddp-mlp that was installed with this script; sbatch runs a copy, which has only PATH.
program=$(PATH=$(dirname "$(realpath "$0")")/../../bin:$PATH command -v ddp-mlp) ||
    die "ddp-mlp is not on PATH"
trainer=("$program" --parallelism "$parallelism" "$@")

if [[ -n ${SLURM_JOB_ID:-} ]]; then
    ((${SLURM_STEP_NUM_TASKS:-1} == 1)) || die "this script calls srun itself; run it without srun"
    layout=()
    if [[ -n $NNODES$PROCESSES_PER_NODE ]]; then
        nodes=${NNODES:-$SLURM_JOB_NUM_NODES}
        each=${PROCESSES_PER_NODE:-${SLURM_NTASKS_PER_NODE:-1}}
        layout=(--nodes="$nodes" --ntasks-per-node="$each" --ntasks=$((nodes * each)))
    fi
    exec srun --ddp ${MASTER_PORT:+--ddp-port="$MASTER_PORT"} "${layout[@]}" "${trainer[@]}"
fi

: "${NNODES:=1}" "${MASTER_PORT:=29503}"
[[ $NNODES == 1 || (-n $NODE_RANK && -n $MASTER_ADDR) ]] ||
    die "with NNODES=$NNODES, set NODE_RANK and MASTER_ADDR on every host"
: "${NODE_RANK:=0}" "${MASTER_ADDR:=127.0.0.1}"
((NODE_RANK < NNODES)) || die "NODE_RANK must be below NNODES, which is $NNODES"

if ! command -v torchrun >/dev/null; then
    ((${PROCESSES_PER_NODE:=1} == 1)) || die "several processes on a host need torchrun on PATH"
    echo "${0##*/}: torchrun is not on PATH; running one process on this host" >&2
fi
if ((${PROCESSES_PER_NODE:=2} == 1)); then
    export MASTER_ADDR MASTER_PORT RANK=$NODE_RANK WORLD_SIZE=$NNODES
    exec "${trainer[@]}"
fi

# Debian 12's torchrun crashes unless some rank's output is redirected. 9:1 names the stdout of
# local rank 9, which writes nothing there, and so leaves rank 0's lines as they are.
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
exec torchrun --nnodes="$NNODES" --nproc_per_node="$PROCESSES_PER_NODE" --node_rank="$NODE_RANK" \
    --master_addr="$MASTER_ADDR" --master_port="$MASTER_PORT" --monitor_interval=0.1 \
    --redirects=9:1 --tee=9:1 --no_python -- "${trainer[@]}"
