#!/usr/bin/env bats
# Restarts after faults that take no waiting. The others are in long/.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load retry

setup_file() {
    cluster_start --gpus 2
}

@test "a crash is restarted, and a node that is blamed twice is replaced, though it held rank 0" {
    for way in "${WAYS[@]}"; do
        use "$way"
        rm -f events ranks
        job -N3 --ntasks-per-node=2 --gpus=6 <<<"
            again -K -o ranks --ddp-restarts=5 --ddp-spares=1 --ddp-events=events -- \
                rank '1:exit 3' '0:kill -9 \$\$'
            cat ranks"
        assert_success
        assert_equal "$(nodes_of 0), $(nodes_of 1), $(nodes_of 2)" 'n1 n1 n2 n2, n1 n1 n2 n2, n2 n2 n3 n3'
        assert_contains 'holding back n3. n1 runs the batch script, and cannot be replaced' "$stderr"
        assert_restarts '1 of 5: rank 1 on n1 exited with status 3; nothing is replaced' \
            '2 of 5: rank 0 on n1 was killed by signal 9.*; replacing n1 with n3'
        assert_summary 'finished; 3 attempts'
        run $PYTHON -c 'import json
for e in map(json.loads, open("events")): print(e["event"], e["rank"], e.get("replaced"), e.get("attempts"))'
        assert_lines 'fault 1 None None' 'restart 1 [] None' 'fault 0 None None' \
            "restart 0 ['n1'] None" 'summary None None 3'
    done
}

@test "a job's options reach its steps, each attempt meets afresh, and the limit holds" {
    job -N2 --no-kill --ddp --ddp-restarts=' 1' --ddp-spares=1 <<<"
        srun --export=NONE /bin/sh -c 'echo \$DDP_RESTART_COUNT \$DDP_RUN_ID; exit 5'"
    assert_status 5
    assert_equal "$(cut -d' ' -f1 <<<"$output" | xargs), $(distinct 2)" '0 1, 2'
    assert_summary 'no restart is left .*status 5.*; 2 attempts'
    refute_contains no-kill "$stderr"
}

@test "the program's bug ends the restarts early, and a usage error at once" {
    job -N3 <<<"again --ddp-restarts=9 --ddp-spares=1 -- rank '1:exit 7'{,,,,,,,,,}"
    assert_status 7
    assert_contains 'ddp: warning: found no --no-kill' "$stderr"
    assert_summary "it is the program's .*; 3 attempts"

    job -N2 <<<'again --ddp-restarts=9 -- ./absent'
    assert_status 2
    assert_summary 'the command line seems to be wrong.*; 1 attempt'
}

@test "a cancelled step is not restarted" {
    submit -N2 <<<'again --ddp-restarts=3 -- rank wait'
    wait_until 30 has_lines 2 out
    scancel "$JOB.0"
    conclude
    assert_status 137
    assert_summary 'not restarting.*; 1 attempt'
}

@test "wrong values and impossible spares are refused" {
    capture srun --ddp --ddp-restarts=many true
    assert_refused '--ddp-restarts: give a number'
    capture srun --ddp --ddp-restarts=1 --ddp-spares=1 true
    assert_refused 'inside sbatch or salloc'
    capture salloc -Q -N2 srun --ddp --ddp-restarts=1 --ddp-spares=2 true
    assert_refused 'leaves none to work on'
    capture srun --ddp-restarts=1 true
    assert_success
    assert_said 'ddp: warning: ' 'needs --ddp'
    capture ddp-retry python3 train.py
    assert_refused 'must be srun'
    capture ddp-run --ddp-restarts=2 true
    assert_refused 'ddp-retry --ddp-restarts=2 srun'
}
