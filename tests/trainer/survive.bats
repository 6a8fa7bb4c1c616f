#!/usr/bin/env bats
# --survive: the ranks that remain finish the run.

load common

FLAGS=(--survive --optimizer adam --num-samples 64 --batch-size 4 --hidden '40,900,40')

# begin RANKS FLAG...: starts a run, and returns once it has made some steps.
begin() {
    "$LAUNCH" --logs . --grace 100 "$1" ddp-mlp "${FLAGS[@]}" "${@:2}" 3>&- &
    job=$!
    wait_until 60 grep -qs '^step=' 0.log
}

@test "after rank 0 and another are killed, the rest finish alike, and keep its files" {
    begin 0,0,1,1 --steps 1e12 --log-interval 1 --checkpoint model --metrics metrics
    kill -KILL "$(<0.pid)"
    wait_until 60 grep -q '^step=' 1.log
    kill -KILL "$(<2.pid)"
    wait_until 60 grep -q 'going on with 2 ranks' 1.log
    kill -USR1 "$(<3.pid)"
    wait "$job" || true
    run cat 1.log 3.log
    assert_matches 'lost ranks: 0; going on with 3 ranks.*has died'
    assert_contains 'identical on 2 ranks'
    assert_equal "$(step_in model)" "$(field steps)"
    # No step is logged twice, and only those that a failure interrupted may lack their line.
    jq -se --argjson last "$(field steps)" \
        'map(.step) | . == unique and length >= $last - 2' metrics
}

@test "a stopped rank 0 stays out when it wakes, and its checkpoint passes on" {
    COLL_TIMEOUT=2 begin 3 --steps 1e12 --checkpoint model
    kill -STOP "$(<0.pid)"
    wait_until 60 grep -q 'going on with 2 ranks' 1.log
    kill -CONT "$(<0.pid)"
    wait_until 60 grep -q 'is left out' 0.log
    kill -USR1 "$(<1.pid)"
    wait "$job" || true
    run cat 1.log
    assert_contains 'identical on 2 ranks'
    assert_contains 'saved model'
}

@test "without a failure the flag changes no bit, and tensor parallelism refuses it" {
    run -0 train 3 "${FLAGS[@]}" --steps 20
    weights=$(field weights)
    run -0 train 3 "${FLAGS[@]:1}" --steps 20
    assert_equal "$(field weights)" "$weights"
    run train 2 --survive --parallelism tensor
    refused 'needs data parallelism'
}
