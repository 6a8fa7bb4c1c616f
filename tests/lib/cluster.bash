# shellcheck shell=bash
# A minicluster for bats tests: load ../lib/cluster. See docs/minicluster.md.

# shellcheck source=assert.bash
. "${BASH_SOURCE[0]%/*}/assert.bash"

MINICLUSTER=$ROOT/contrib/minicluster/minicluster

# cluster_start [OPTION...]: in setup_file for all tests of a file, or in one test for itself.
# Afterwards srun, sbatch and the other Slurm commands run on the cluster's login host.
cluster_start() {
    local program plugin=${BUILD:-}/../lib/slurm/spank_ddp.so
    # A sanitized plugin cannot load into Slurm, so take the plain build's.
    [[ -z ${SANITIZE:-} || ! -f $plugin ]] || set -- --plugin "$plugin" "$@"
    MINICLUSTER_DIR=$(mktemp -d "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/cluster.XXXX")
    PATH=${PATH#"${CLUSTER_COMMANDS:-}:"}
    setpriv --pdeathsig TERM "$MINICLUSTER" --dir "$MINICLUSTER_DIR" "$@" sleep infinity \
        >"$MINICLUSTER_DIR/start.out" 2>&1 </dev/null 3>&- 4>&- &
    export MINICLUSTER_DIR CLUSTER_PID=$! CLUSTER_COMMANDS=$MINICLUSTER_DIR/bin
    until [[ -s $MINICLUSTER_DIR/pid ]]; do
        [[ -d /proc/$CLUSTER_PID ]] || fail "$(<"$MINICLUSTER_DIR/start.out")" || return
        sleep 0.05
    done
    mkdir "$CLUSTER_COMMANDS"
    for program in srun sbatch salloc scancel scontrol sinfo squeue sdiag ddp-stacks; do
        ln -s "$ROOT/tests/lib/on-login" "$CLUSTER_COMMANDS/$program"
    done
    PATH=$CLUSTER_COMMANDS:$PATH
}

cluster_stop() {
    kill "$CLUSTER_PID"
    wait_until 30 test ! -e "$MINICLUSTER_DIR/pid"
}

# on [--user USER] HOST COMMAND...
on() {
    PATH=${PATH#"$CLUSTER_COMMANDS:"} "$MINICLUSTER" exec "$@"
}

# cluster_plugstack 'required|optional [ARGUMENT...]'|none [HOST...]: rewrites plugstack.conf on
# those hosts, or on all. Slurm reads it anew for each step.
cluster_plugstack() {
    local top=/var/spool/minicluster flag arguments line='' host hosts=("${@:2}")
    read -r flag arguments <<<"$1"
    [[ $flag == none ]] || line="$flag $top/spank_ddp.so $arguments"
    ((${#hosts[@]})) || mapfile -t hosts < <(on login ls "$top/pids")
    for host in "${hosts[@]}"; do
        on "$host" tee "$top/local/plugstack.conf" <<<"$line" >/dev/null
    done
}

# cluster_log NODE|slurmctld
cluster_log() {
    cat "$MINICLUSTER_DIR/$1.log"
}

# Cancels every job and waits for the nodes, so that one failed test does not fail the next.
cluster_reset() {
    on login bash -c 'scancel -Q -p main; while [ -n "$(squeue -h)" ]; do sleep 0.1; done'
}
