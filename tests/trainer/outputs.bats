#!/usr/bin/env bats
# No run costs another its files.

load common

# keeps FILE PART FLAG...: the run is refused, and changes nothing.
keeps() {
    local before
    before=$(ls -A && cksum "$1")
    run train 2 "${@:3}"
    refused "$2"
    refute_contains step=
    assert_equal "$(ls -A && cksum "$1")" "$before"
}

training() {
    wait_until 60 grep -qs '^step=' 0.log
}

@test "a checkpoint or metrics file is replaced only with --overwrite, or if it is empty" {
    touch c m
    ddp-mlp --steps 50 --checkpoint c --metrics m
    keeps c 'it exists; add --resume to continue from it, or --overwrite' --steps 0 --checkpoint c
    keeps m 'cannot write m: it exists; add --overwrite' --metrics m --checkpoint new
    keeps m 'cannot read the data folder' --metrics m --overwrite --data nowhere
    train 2 --steps 3 --checkpoint c --metrics m --overwrite
    assert_equal "$(step_in c) $(jq .step m) $(echo *)" '3 3 c m'
}

@test "a read-only file is never replaced, but such a checkpoint can be tested" {
    ddp-mlp --steps 5 --checkpoint c --metrics m --param-dir .
    chmod a-w c m rank-0.safetensors
    for flag in --overwrite --resume; do
        keeps c 'it is read-only' --checkpoint c --steps 9 $flag
        keeps m 'it is read-only' --checkpoint new --metrics m $flag
    done
    run train 1 --param-dir .
    refused 'rank-0.safetensors: it is read-only'
    inode=$(stat -c %i c)
    run -0 train 2 --checkpoint c --resume --steps 0
    assert_equal "$(field steps) $(stat -c %i c)" "5 $inode"
    refute_contains saved
}

@test "metrics never go into a checkpoint, under any name" {
    ddp-mlp --checkpoint c
    keeps c 'it is a checkpoint' --metrics c --overwrite
    keeps c 'it is a checkpoint' --metrics c --checkpoint new --resume
    ln c hard && ln -s new dangling && ln -s . here
    keeps c 'the same file' --checkpoint c --metrics hard --resume
    for name in ./new "$PWD/new" dangling here/new; do
        keeps c 'the same file' --checkpoint new --metrics "$name"
    done
}

@test "a second job is refused before and after the first save, and not after kill -9" {
    for interval in 1e12 500; do
        start 1 --checkpoint c --metrics m --resume --checkpoint-interval $interval
        training
        ln -sf c link
        for flag in --resume --overwrite; do
            run train 2 --checkpoint link $flag
            refused "another job is using it: ddp-mlp process $(<0.pid) on $HOSTNAME"
        done
        run train 2 --metrics m --overwrite
        refused 'cannot write m: another job is using it'
        kill -KILL "$(<0.pid)"
        wait "$job" || true
    done
    ddp-mlp --checkpoint c --metrics m --resume
    assert_equal "$(echo c*)" c
    echo notes >c.lock
    keeps c.lock 'c.lock is in the way' --checkpoint c --resume
}

@test "a job that has lost its lock, or its right to write, saves beside the checkpoint" {
    for loss in 'rm c.lock && ddp-mlp --checkpoint c --resume' 'chmod a-w c'; do
        rm -f c* && ddp-mlp --checkpoint c
        start 2 --checkpoint c --resume
        training
        sh -c "$loss"
        kill "$(<0.pid)"
        wait "$job" || true
        assert_contains "saved c.$HOSTNAME-$(<0.pid) in place of c" "$(<0.log)"
        holds "$(step_in c) == 1 && $(step_in "c.$HOSTNAME-$(<0.pid)") >= 1000"
    done
}

# logged: log has its earlier line, then the run's lines and its metrics, whole and in order.
logged() {
    assert_equal "$(grep -v '^rank' log | cut -c1-7 | xargs -d '\n')" 'earlier step=1  {"step" gradien done st'
}

@test "metrics join a stream, and erase nothing" {
    for name in - /dev/stdout /dev/fd/1 /proc/self/fd/1 log; do
        echo earlier >log
        ddp-mlp --metrics $name >>log
        logged
        { echo earlier && ddp-mlp --metrics $name --overwrite; } >log # as in a batch script
        logged
    done
    { echo earlier && ddp-mlp --metrics /dev/stderr; } >log 2>&1
    logged
    { echo earlier && ddp-mlp --metrics /dev/fd/9 9>&1; } >log
    logged
    assert_equal "$(ls)" log
    run train 2 --metrics /dev/fd/5 5>&-
    refused 'descriptor 5 was not opened for this program'
    keeps log 'it is an output stream' --checkpoint -
}

@test "missing folders are created" {
    train 2 --checkpoint a/b/c --metrics a/d/m --param-dir e/f/
    ls a/b/c a/d/m e/f/rank-1.safetensors
}

@test "a reader that leaves does not cost the training" {
    run -0 timeout 60 sh -c 'ddp-mlp --steps 1e12 --checkpoint c | head -1'
    assert_contains 'cannot write to standard output'
    holds "$(step_in c) >= 10"
}

@test "under nohup a hang-up changes nothing" {
    nohup ddp-mlp --steps 1e12 --log-interval 1000 >0.log 3>&- &
    job=$!
    training
    kill -HUP $job
    count=$(wc -l <0.log)
    wait_until 60 awk "END { exit NR < $count + 5 }" 0.log
    refute_contains stopped "$(<0.log)"
}
