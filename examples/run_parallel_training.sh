#!/bin/bash
# Runs ddp-mlp with this script's arguments: on this machine, in a Slurm allocation, or by hand on
# each of several hosts.
#
#   PARALLELISM_TYPE    data_parallel (default) or tensor_parallel
#   PROCESSES_PER_NODE  default 2; in an allocation, the job's own
#   NNODES              default 1; in an allocation, the job's own
#   NODE_RANK           this host's number, from 0; Slurm needs none
#   MASTER_ADDR         the address of host 0; Slurm needs none
#   MASTER_PORT         default 29503; on one host or in an allocation, a free one
set -euo pipefail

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
((${MASTER_PORT:-0} <= 65528)) || die "MASTER_PORT must be at most 65528, since 7 more ports follow it"
case ${PARALLELISM_TYPE,,} in
'' | data | data[-_]parallel) parallelism=data ;;
tensor | tensor[-_]parallel) parallelism=tensor ;;
*) die "PARALLELISM_TYPE must be data_parallel or tensor_parallel, not '$PARALLELISM_TYPE'" ;;
esac

# The ddp-mlp that was installed with this script; sbatch runs a copy, which has only PATH.
program=$(PATH=$(dirname "$(realpath "$0")")/../../bin:$PATH command -v ddp-mlp) ||
    die "ddp-mlp is not on PATH"
trainer=("$program" --parallelism "$parallelism" "$@")

# One of several tasks: srun has done the launching already.
if ((${SLURM_STEP_NUM_TASKS:-1} > 1)); then
    [[ -n ${DDP_RUN_ID:-} ]] || die "run this script with srun --ddp, or without srun"
    [[ ${PROCESSES_PER_NODE:-$LOCAL_WORLD_SIZE} == "$LOCAL_WORLD_SIZE" ]] ||
        die "PROCESSES_PER_NODE is $PROCESSES_PER_NODE, but srun started $LOCAL_WORLD_SIZE here"
    exec "${trainer[@]}"
fi

# The only task of srun --ddp, which may be a shell: it is the trainer unless more are asked for.
if [[ ${DDP_RUN_ID:-} == "${SLURM_JOB_ID:-}.${SLURM_STEP_ID:-}"-* ]]; then
    ((${NNODES:-1} * ${PROCESSES_PER_NODE:-1} > 1)) || exec "${trainer[@]}"
    [[ ${DDP_INIT_METHOD:-} != *:"$MASTER_PORT" ]] || MASTER_PORT='' # that step holds it
fi

# Bad flags and --help need no launcher, whose own report would bury the message.
answer=$(COLL_WIREUP=single "$program" --version "$@")
[[ $answer != Usage:* ]] || exec "$program" --help

if [[ -n ${SLURM_JOB_ID:-} ]]; then
    layout=()
    if [[ -n $NNODES$PROCESSES_PER_NODE ]]; then
        nodes=${NNODES:-$SLURM_JOB_NUM_NODES}
        each=$((${SLURM_NTASKS:-0} / SLURM_JOB_NUM_NODES))
        each=${PROCESSES_PER_NODE:-${SLURM_NTASKS_PER_NODE:-$((each ? each : 1))}}
        layout=(--nodes="$nodes" --ntasks-per-node="$each" --ntasks=$((nodes * each)))
    fi
    # In a shell from srun --pty, that shell's step holds the CPUs.
    [[ -z ${SLURM_STEP_ID:-} ]] || layout+=(--overlap)
    exec srun --ddp ${MASTER_PORT:+--ddp-port="$MASTER_PORT"} "${layout[@]}" "${trainer[@]}"
fi

# Below the range that the kernel hands out. libcoll uses the port 7 above.
free_port() {
    local port taken
    taken=$(</proc/net/tcp)
    [[ ! -e /proc/net/tcp6 ]] || taken+=$(</proc/net/tcp6)
    for _ in {1..100}; do
        port=$((20000 + RANDOM % 9000))
        [[ $taken =~ :($(printf '%04X|%04X' $port $((port + 7))))\  ]] || break
    done
    echo $port
}

# Runs on one host must not meet each other, not even those of one user.
if ((${NNODES:=1} == 1)); then
    : "${MASTER_PORT:=$(free_port)}"
    export COLL_SECRET=${COLL_SECRET:-$(</proc/sys/kernel/random/uuid)}
fi
: "${MASTER_PORT:=29503}"
[[ $NNODES == 1 || (-n $NODE_RANK && -n $MASTER_ADDR) ]] ||
    die "with NNODES=$NNODES, set NODE_RANK and MASTER_ADDR on every host"
: "${NODE_RANK:=0}" "${MASTER_ADDR:=127.0.0.1}"
((NODE_RANK < NNODES)) || die "NODE_RANK must be below NNODES, which is $NNODES"

if [[ $PROCESSES_PER_NODE != 1 ]] && ! command -v torchrun >/dev/null; then
    # Across hosts the default must not depend on what each has installed.
    [[ -z $PROCESSES_PER_NODE && $NNODES == 1 ]] ||
        die "several processes on a host need torchrun on PATH; or set PROCESSES_PER_NODE=1"
    PROCESSES_PER_NODE=1
    echo "${0##*/}: torchrun is not on PATH; running one process on this host" >&2
fi
if ((${PROCESSES_PER_NODE:=2} == 1)); then
    export MASTER_ADDR MASTER_PORT RANK=$NODE_RANK WORLD_SIZE=$NNODES
    exec "${trainer[@]}"
fi

# Debian 12's torchrun crashes unless some rank's output is redirected. 9:1 names the stdout of
# local rank 9, which writes nothing there, and so leaves rank 0's lines as they are.
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
torchrun --nnodes="$NNODES" --nproc_per_node="$PROCESSES_PER_NODE" --node_rank="$NODE_RANK" \
    --master_addr="$MASTER_ADDR" --master_port="$MASTER_PORT" --monitor_interval=0.1 \
    --redirects=9:1 --tee=9:1 --no_python -- "${trainer[@]}" &

# Signals go past torchrun to the ranks, which save and leave. It would die of SIGUSR1 and leave
# them running, and it reports SIGTERM as a crash.
trap 'pkill -USR1 --parent $! --exact ddp-mlp || kill $!; wait $!; exit $?' USR1 TERM INT HUP
wait $!
