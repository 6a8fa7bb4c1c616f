#!/usr/bin/env bats
# Who ends a step, with which status, and who is blamed.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load watch

setup_file() {
    cluster_start
}

@test "srun returns the first failure's status, though the others fail worse" {
    capture start -N3 -- bash -c 'trap "kill -ABRT $$" TERM; [ $RANK = 1 ] && exit 3; sleep 100 & wait'
    assert_status 3
    assert_said 'rank 1 on n2 exited with status 3'
    use ddp-run
    capture start -N3 -K -- sh -c '[ $RANK = 1 ] && exit 3; exec sleep 100'
    assert_status 3
    assert_said 'rank 1 on n2 exited with status 3'
}

@test "the user's -K0 is seen among other short flags, and not in the command" {
    local script='[ $RANK = 1 ] && exit 3; sleep $1; echo finished'
    capture start -N2 -lK0 -- sh -c "$script" - 1
    assert_equal "$status $output" '3 0: finished'
    capture start -N2 -- sh -c "$script" -K0 100
    assert_equal "$status $output" '3 '
}

@test "a script's own kill 0, which reaches its neighbours, is no cancel" {
    capture start -N2 -n4 -- bash -c 'touch ready$SLURM_PROCID; [ $SLURM_PROCID = 0 ] || exec sleep 100
        until [ -e ready1 ]; do sleep 0.1; done; trap "" TERM; kill 0; exit 3'
    assert_matches '^ddp: rank [0-2] on n1 (exited|was killed)' "$stderr"
}

@test "a rank that is writing when a peer fails finishes its file, unless that is a log" {
    capture start -N2 -- bash -c 'if [ $RANK = 1 ]; then until [ -s model ]; do sleep 0.1; done; exit 3; fi
        for i in {1..12}; do echo $i; sleep 0.2; done >model; exec sleep 100'
    assert_status 3
    assert_equal "$(wc -l <model)" 12
    capture start -N2 -- bash -c 'if [ $RANK = 1 ]; then until [ -s rank0 ]; do sleep 0.1; done; exit 3; fi
        while echo step; do sleep 0.2; done | tee rank0'
    assert_status 3
}

@test "after a signal to the step, a rank has its time though a peer has left, and none is blamed" {
    local signal
    for signal in USR1 TERM; do
        begin start -N2 -- bash -c 'trap "[ $RANK = 1 ] || { sleep 2; echo saved; }; exit 255" $0
            trap : ERR; echo ready; sleep 100 & wait' $signal
        wait_until 30 has_lines 2 out
        scancel -s $signal "$(the_job).0"
        conclude
        assert_contains saved
        assert_quiet
    done
}

@test "a cancelled job or step blames nobody" {
    local step
    for step in '' .0; do
        begin start -N3 -- sh -c 'echo ready; exec sleep 100'
        wait_until 30 has_lines 3 out
        scancel "$(the_job)$step"
        conclude
        assert_failure
        assert_quiet
        cluster_reset
    done
}
