#!/usr/bin/env bats
# Starting and ending a minicluster.

load ../lib/cluster

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# Prints the ids of the processes in the pid namespace that ./namespace names.
survivors() {
    find /proc/[0-9]*/ns/pid -lname "pid:?$(tr -dc 0-9 <namespace)?" 2>/dev/null || true
}

no_survivors() {
    [[ -z $(survivors) ]]
}

# Starts a cluster in its own process group, as a terminal does, and waits for its job to run.
start_long_job() {
    mkdir tmp
    TMPDIR=$PWD/tmp setsid env --default-signal "$MINICLUSTER" -N1 --plugin none \
        srun sh -c 'readlink /proc/self/ns/pid >namespace; sleep 100' >out 2>&1 3>&- &
    wait_until 60 test -s namespace
    (($(survivors | wc -l) > 5))
}

# as_nobody SUBID_LINE COMMAND...: runs a copy of minicluster, with private /etc/sub?id files.
as_nobody() {
    echo "$1" >subid
    unshare --mount bash -ec '
        for file in /etc/subuid /etc/subgid; do mount --bind subid $file; done
        cd "$0/contrib"
        mount -t tmpfs tmpfs /tmp
        cp -r minicluster /tmp
        cd /tmp
        exec setpriv --reuid nobody --regid nogroup --clear-groups env TMPDIR=/tmp "$@"' "$ROOT" "${@:2}"
}

@test "the command keeps its input, output, folder and status, and nothing outlives it" {
    run -7 "$MINICLUSTER" -N1 --plugin none sh -c \
        'cat; pwd; readlink /proc/self/ns/pid >namespace; sleep 100 & exit 7' <<<input
    assert_equal "$output" "input"$'\n'"$PWD"
    no_survivors
    [[ ! -e /var/spool/minicluster ]]
}

@test "Ctrl-C leaves nothing behind" {
    start_long_job
    kill -INT -- -$!
    wait $! || status=$?
    assert_equal "$status" 130
    no_survivors
    rmdir tmp
}

@test "SIGKILL leaves nothing behind" {
    start_long_job
    kill -KILL $!
    wait_until 20 no_survivors
    rmdir tmp
}

@test "without a command, it gives a shell that Ctrl-C does not end" {
    type_keys() {
        echo 'touch started; sleep 100'
        wait_until 60 test -e started
        sleep 0.3
        printf '\003'
        sleep 0.3
        echo 'srun hostname >name; exit 3'
    }
    status=0
    type_keys | HOME=$PWD SHELL=/bin/bash timeout 60 \
        script -qec "'$MINICLUSTER' -N1 --plugin none" /dev/null || status=$?
    assert_equal "$status" 3
    assert_equal "$(<name)" n1
}

@test "the machine's own Slurm, and a job around it, are ignored" {
    echo "not a configuration" >slurm.conf
    SLURM_CONF=$PWD/slurm.conf SLURM_JOB_ID=99 SLURM_PARTITION=gone SBATCH_PARTITION=gone \
        run "$MINICLUSTER" -N1 --plugin none sh -ec \
        'srun hostname; sbatch -Q -o /dev/null --wrap true; cat /etc/slurm/*.conf 2>/dev/null || :'
    assert_success
    assert_equal "${lines[0]}" n1
    if [[ -d /etc/slurm ]]; then
        assert_contains ClusterName=mini
        refute_contains plugstack.conf.d
    fi
}

@test "it works without root, also for exec and other users" {
    ((EUID == 0)) || skip "not root, so every other test runs without root"
    run as_nobody nobody:200000:65536 bash -c '
        minicluster/minicluster -N2 --gpus 1 --plugin none --dir d sleep 100 &
        until [ -s d/pid ]; do kill -0 $! || exit; sleep 0.1; done
        MINICLUSTER_DIR=$PWD/d minicluster/minicluster exec --user user1 login \
            srun -N2 --gres=gpu:1 --mpi=pmix sh -c "echo \$(id -un) \$PMIX_RANK" | sort
        kill $!; wait; rm -r d'
    assert_success
    assert_equal "$output" $'user1 0\nuser1 1'
}

@test "without root, it says what is missing" {
    ((EUID == 0)) || skip "only root can hide /etc/subuid"
    run -125 as_nobody "" minicluster/minicluster true
    assert_contains "needs a range of ids in /etc/subuid"
    run -125 setpriv --bounding-set -sys_admin "$MINICLUSTER" true
    assert_contains "CAP_SYS_ADMIN"
}

@test "bad options, hooks and settings fail at once and name the cause" {
    refused() {
        run -125 timeout 30 "$MINICLUSTER" --plugin none "${@:2}" true
        assert_contains "$1"
    }
    refused "1 to 64 nodes" -N0
    refused "must differ" -N a,a
    refused "one for each of the 3 nodes" --gpus 1,2
    refused "no such file: gone.so" --plugin gone.so
    refused "'optional' or 'required'" --plugstack ports=1-2
    refused "the hook failed on n1" --hook '[ "$HOSTNAME" != n1 ]'
    refused "NoSuchKey" -N1 --conf NoSuchKey=1
}
