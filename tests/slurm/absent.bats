#!/usr/bin/env bats
# A node without the plugin ends the step soon and with a failure; a node that is only slow does not.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

setup_file() {
    printf '#!/bin/sh\n[ "$SLURM_JOB_NAME $SLURMD_NODENAME" != "late n3" ] || /bin/sleep 4\n' >"$BATS_FILE_TMPDIR/prolog"
    chmod +x "$BATS_FILE_TMPDIR/prolog"
    cluster_start --conf "Prolog=$BATS_FILE_TMPDIR/prolog"
}

@test "a program that succeeds on a node without the plugin is still a failure" {
    plugstack none n2
    capture srun -w n2 true
    assert_success
    capture srun -w n2 --ddp true
    assert_refused 'no report from' plugstack.conf
    capture srun -w n2 --ddp sh -c 'exit 7'
    assert_equal "$status" 7
}

@test "a node without the plugin is named long before the timeout, whatever its program does" {
    local program
    plugstack none n2
    for program in 'exec sleep 500' 'exit 0'; do
        capture timeout 100 srun -N3 -n5 -K0 --ddp sh -c '[ -z "$RANK" ] || echo started;'"$program"
        assert_refused 'no report from n2,' plugstack.conf
    done
}

@test "a slow prolog and a slow container import are waited for" {
    behind_container_plugin
    IMPORT_IS_SLOW_ON=n2 capture timeout 100 srun -N3 -J late --ddp show RANK
    assert_lines 'n1 0' 'n2 1' 'n3 2'
    assert_quiet
}

@test "an import that fails ends the other nodes' wait, and the installation is not blamed" {
    behind_container_plugin
    IMPORT_FAILS_ON=n2 capture timeout 100 srun -N3 -K0 --ddp show RANK
    assert_refused 'n2: a task ended before its program'
    refute_contains plugstack.conf "$stderr"
}

@test "an import that outlasts the timeout is told from a missing plugin" {
    behind_container_plugin timeout=1s
    IMPORT_IS_SLOW_ON=n1 capture timeout 100 srun -w n1 --ddp show RANK
    assert_refused 'no report from n1 after 1 s' 'timeout='
}
