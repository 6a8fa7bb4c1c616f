#!/usr/bin/env bats
# Restarts after the loss of a node, under Slurm's default SlurmdTimeout unless a test sets one.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../retry

# Each test leaves its cluster damaged.
teardown_file() {
    :
}

teardown() {
    cluster_stop
}

# begin_allocation NODES SPARES ACT...: from login, so that any node may be lost.
begin_allocation() {
    begin salloc -Q -N"$1" --no-kill again --ddp-restarts=5 --ddp-spares="$2" -- rank "${@:3}"
    wait_until 30 has_lines $(($1 - $2)) out
}

# The first attempt writes for as long as it lives, and takes no hint.
# shellcheck disable=SC2016 # for the ranks
WRITER='trap "" TERM; exec 2>/dev/null 5>>checkpoint
    while :; do echo "$DDP_RESTART_COUNT" >&5; sleep 0.02; done'

# cut_off_writer NODE: it must be dead before the next attempt, and stay so when the link heals.
cut_off_writer() {
    begin_allocation 3 1 "$1:$WRITER" 'all:echo 1 >>checkpoint; until [ -e healed ]; do sleep 0.1; done; exit'
    cut_link "$1"
    wait_until 90 has_lines 4 out
    heal_link "$1"
    sleep 5
    touch healed
    conclude
    assert_success
    assert_equal "$(uniq checkpoint | xargs)" '0 1'
    assert_restarts "lost node: $1 is silent.*; replacing $1 with n3"
}

@test "a cut-off node is replaced, and its tasks end before the next attempt" {
    cluster_start
    cut_off_writer n2
}

@test "the same for rank 0's node" {
    cluster_start
    cut_off_writer n1
}

@test "the same under ddp-run" {
    cluster_start
    use ddp-run
    cut_off_writer n2
}

@test "the same under ddp-run for rank 0's node, which has the hub" {
    cluster_start --conf SrunPortRange=61000-61100
    use ddp-run
    cut_off_writer n1
}

@test "a node whose slurmstepd was killed is replaced, and is a spare of last resort" {
    cluster_start
    # shellcheck disable=SC2016 # for the ranks
    local act='kill -9 $(ps -o ppid= $PPID)'
    for way in "${WAYS[@]}"; do
        use "$way"
        begin salloc -Q -N3 --no-kill again --exclusive --ddp-restarts=5 \
            --ddp-spares=1 -- rank "n1:$act" "n2:$act"
        conclude 90
        assert_success
        assert_restarts 'slurmstepd has died on n1.*replacing n1 with n3' \
            'slurmstepd has died on n2.*replacing n2 with n1'
    done
}

@test "a node that Slurm gives up for its slurmd is replaced" {
    cluster_start -N4 --conf SlurmdTimeout=9
    begin_allocation 3 1 wait
    kill_slurmd n2
    conclude 120
    assert_success
    assert_restarts 'lost node: .*n2.*; replacing n2 with n3'

    use ddp-run
    begin_allocation 3 1 wait
    kill_slurmd n1
    conclude 120
    assert_success
    assert_restarts 'lost node: .*n1.*; replacing n1 with n4'
}

@test "a spare that has died unseen is passed over, and two nodes may be lost at once" {
    cluster_start -N6
    begin_allocation 6 3 wait
    kill_slurmd n4
    cut_link n2
    cut_link n3
    conclude 150
    assert_success
    assert_restarts 'replacing n2,n3 with n5,n6'
}

@test "a node on which the next attempt cannot be launched is replaced" {
    cluster_start
    begin_allocation 3 1 '0:until [ -e go ]; do sleep 0.1; done; exit 3'
    kill_slurmd n2
    touch go
    conclude 150
    assert_success
    assert_restarts 'status 3' 'n2 cannot start tasks; replacing n2 with n3'
}

@test "the attempt that lost a node holds up no later step of the job" {
    cluster_start
    submit -N3 --no-kill <<<'again --ddp-restarts=1 --ddp-spares=1 -- rank wait
        srun -N1 -w n1 --immediate=10 echo later'
    wait_until 30 has_lines 2 out
    cut_link n2
    conclude 120
    assert_success
    assert_contains later
}

@test "with no spare left it stops and says so" {
    cluster_start
    begin_allocation 3 1 wait wait
    cut_link n2
    wait_until 90 has_lines 4 out
    cut_link n3
    conclude 150
    assert_status 137
    assert_summary 'no spare is left to replace n3.*; 2 attempts'
}

@test "a step that is cancelled while a node is silent is not restarted" {
    cluster_start
    begin_allocation 3 1 wait
    cut_link n2
    sleep 10
    scancel "$(the_job).0"
    conclude 150
    assert_failure
    assert_restarts
}
