#!/usr/bin/env bats
# shellcheck disable=SC2154 # `start` sets job

load common

FLAGS=(--num-samples 50 --hidden '7,5' --optimizer adam --lr 0.01)

# refuses PART FLAG...: resuming from c fails, and leaves it as it was.
refuses() {
    cp c before
    run train 2 "${FLAGS[@]}" --steps 9 --checkpoint c --resume "${@:2}"
    refused "$1"
    cmp c before
    [ ! -e c.tmp ]
}

@test "a resumed run equals an uninterrupted one bit for bit" {
    for variant in '--optimizer sgd' '--optimizer adam' '--parallelism tensor'; do
        read -ra flags <<<"${FLAGS[*]} --batch-size 4 $variant"
        train 0,0,1 "${flags[@]}" --epochs 3 --checkpoint whole
        train 0,0,1 "${flags[@]}" --steps 7 --checkpoint parts
        run -0 train 0,0,1 "${flags[@]}" --epochs 3 --checkpoint parts --resume
        assert_contains 'resumed from parts at step 7'
        cmp whole parts
        rm whole parts
    done
}

@test "it resumes with another rank count and parallelism" {
    ddp-mlp "${FLAGS[@]}" --batch-size 6 --steps 20 --checkpoint whole
    train 3 "${FLAGS[@]}" --batch-size 2 --steps 5 --checkpoint parts
    train 4 "${FLAGS[@]}" --batch-size 6 --steps 12 --checkpoint parts --resume --parallelism tensor
    train 2 "${FLAGS[@]}" --batch-size 3 --steps 20 --checkpoint parts --resume
    files close whole parts
}

@test "a large checkpoint passes through tensor parallelism unchanged" {
    flags=(--input-dim 901 --hidden '700,401' --optimizer adam --steps 2)
    ddp-mlp "${flags[@]}" --checkpoint c
    cp c before
    train 3 "${flags[@]}" --checkpoint c --resume --parallelism tensor
    cmp c before
}

@test "--resume starts afresh and says so, adds to the metrics, and leaves a finished run alone" {
    flags=(--checkpoint c --resume --metrics m)
    run -0 train 2 "${flags[@]}" --steps 3
    assert_contains 'no checkpoint at c yet; starting afresh'
    run -0 train 2 "${flags[@]}" --steps 5
    result="$(field steps) $(field loss) $(field weights)"
    run -0 train 2 "${flags[@]}" --steps 4
    assert_equal "$(field steps) $(field loss) $(field weights)" "$result"
    assert_equal "$(jq -cs 'map(.step)' m)" '[3,5]'
}

@test "the version 1 fixture resumes to the result that its writer reached" {
    cp "$BATS_TEST_DIRNAME/fixtures/v1-step12.safetensors" c
    files checksum c
    run -0 ddp-mlp "${FLAGS[@]}" --seed 7 --steps 12 --checkpoint c --resume
    assert_equal "$(field weights)" 99dfec67864a03c6
    train 2 "${FLAGS[@]}" --seed 7 --batch-size 3 --steps 30 --checkpoint c --resume
    files close c "$BATS_TEST_DIRNAME/fixtures/v1-step30.safetensors"
    files checksum c
}

@test "a checkpoint that another program saved again, with a note, still resumes" {
    ddp-mlp "${FLAGS[@]}" --steps 6 --checkpoint whole
    ddp-mlp "${FLAGS[@]}" --steps 3 --checkpoint parts
    files rewrite parts note=mine
    ddp-mlp "${FLAGS[@]}" --steps 6 --checkpoint parts --resume
    cmp whole parts
}

@test "damaged files are refused and left untouched" {
    ddp-mlp "${FLAGS[@]}" --steps 3 --checkpoint good
    cp good c && files flip c -3
    refuses 'its checksum does not match'
    cp good c && files rewrite c step=4
    refuses 'its checksum does not match'
    cp good c && files rewrite c position=50
    refuses 'its position is missing or out of range'
    cp good c && truncate -s -4 c
    refuses 'it is truncated'
    truncate -s 100 c
    refuses 'it is truncated'
    cp good c && files flip c 8
    refuses 'its header is damaged'
    sed 's/"shape":\[7,10\]/"shape":[10,7]/' good >c
    refuses 'the entry for 0.weight is missing or wrong'
    : >c
    refuses 'it is empty'
}

@test "newer and foreign files are refused, also without --resume" {
    ddp-mlp "${FLAGS[@]}" --checkpoint good
    cp good c && files rewrite c format_version=2
    refuses 'it has format version 2, and this release reads up to 1'
    cp good c && files rewrite c format=pt
    refuses 'it is not a checkpoint of ddp-mlp'
    echo 'three years of notes' >c
    refuses 'not a safetensors file'
    run train 2 --checkpoint c --overwrite
    refused 'cannot use the checkpoint c'
    cmp c before
    mkfifo pipe
    run train 2 --checkpoint pipe
    refused 'not a regular file'
}

@test "the checkpoint of another run is refused with the flag to check" {
    ddp-mlp "${FLAGS[@]}" --checkpoint c
    refuses "it has layers '10,7,5,1', but this run has '10,5,7,1'; check --hidden" --hidden 5,7
    refuses 'check --optimizer' --optimizer sgd
    refuses 'check --seed' --seed 1
    refuses 'check --data or --num-samples' --num-samples 51
}

@test "a checkpoint that cannot be written is refused before training" {
    touch file
    run train 2 --checkpoint file/c
    refused "cannot use the checkpoint file/c: rank 0 on $HOSTNAME: Not a directory"
    refute_contains step=
    run flock c.tmp "$LAUNCH" 2 ddp-mlp --checkpoint c
    refused 'another job is writing it'
}

@test "a checkpoint that is out of reach does not count as absent" {
    ln -s c c
    run train 2 --checkpoint c --resume
    refused 'Too many levels of symbolic links'
    [ -L c ]
}

@test "a failure of --metrics or --param-dir does not cost the training" {
    run train 2 --checkpoint c --metrics /dev/full --steps 100
    refused 'cannot write /dev/full'
    assert_equal "$(step_in c)" 10
    mkdir -p params/rank-1.safetensors
    run train 2 --checkpoint c --param-dir params --steps 3 --overwrite
    refused 'cannot write params/rank-1.safetensors'
    assert_equal "$(step_in c)" 3
}

@test "a link and a private mode survive a save" {
    ddp-mlp --checkpoint real
    chmod 600 real && ln -s real link
    run -0 ddp-mlp --checkpoint link --steps 2 --overwrite
    assert_equal "$(readlink link) $(stat -c %a real) $(step_in real)" 'real 600 2'
}

@test "weights that overflow in the last step do not replace a good checkpoint" {
    ddp-mlp --checkpoint c --input-dim 2 --steps 0
    cp c before
    run train 1 --checkpoint c --input-dim 2 --resume --lr 3e38
    refused 'the model has diverged'
    cmp c before
}

@test "a full disk does not cost the previous checkpoint" {
    unshare -rm true || skip "a small file system needs user namespaces"
    ddp-mlp --hidden 10000 --checkpoint before # 480 kB
    mkdir disk
    run unshare -rm sh -c 'mount -t tmpfs -o size=700k none disk && cp before disk/c && "$@"
        status=$?; cp -r disk after; exit $status' - \
        "$LAUNCH" 2 ddp-mlp --hidden 10000 --parallelism tensor --checkpoint disk/c --resume --steps 2
    refused "cannot save disk/c: rank 0 on $HOSTNAME: No space left on device"
    assert_equal "$(ls after)" c
    cmp after/c before
}

stop_while_saving() {
    kill -STOP "$1" && sleep 0.05
    [[ -s c.tmp ]] || { kill -CONT "$1" && false; }
}

@test "kill -9 in the middle of saving does not cost the previous checkpoint" {
    flags=(--input-dim 500 --hidden 1000 --lr 1e-5 --checkpoint c --resume)
    for _ in 1 2 3; do
        rm -f c.tmp
        start 1 "${flags[@]}" --checkpoint-interval 1
        wait_until 30 test -e c
        wait_until 30 stop_while_saving "$(<0.pid)"
        kill -KILL "$(<0.pid)"
        wait "$job" || true
        files checksum c
    done
    run -0 ddp-mlp "${flags[@]}" --steps 0
    assert_contains 'resumed from c'
    [ ! -e c.tmp ]
}

@test "a signal to any one rank makes all stop at one step, save and leave" {
    for case in 'TERM 2 data' 'USR1 0 data' 'USR1 1 tensor' 'INT 1 data' 'HUP 0 data'; do
        read -r signal rank parallelism <<<"$case"
        start 3 "${FLAGS[@]}" --parallelism "$parallelism" --checkpoint stopped
        wait_until 60 grep -qs '^step=' 0.log
        kill -"$signal" "$(<"$rank.pid")"
        wait "$job"
        step=$(step_in stopped)
        assert_contains "stopped by a signal at step $step" "$(<0.log)"
        assert_matches "^done steps=$step " "$(tail -1 0.log)"
        train 3 "${FLAGS[@]}" --parallelism "$parallelism" --steps "$step" --checkpoint whole
        cmp stopped whole
        rm stopped whole
    done
}
