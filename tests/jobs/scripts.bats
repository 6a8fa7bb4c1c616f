#!/usr/bin/env bats
# Job scripts that work without --ddp give the same results with it: make test-jobs.
# shellcheck disable=SC2154 # `conclude` sets stderr

load jobs

# unchanged SCRIPT RESULTS: with so many results, and with no error or warning of ours but $ALLOWED.
unchanged() {
    local flag results=()
    for flag in '' --ddp; do
        submit "scripts/$1" "$flag"
        conclude 140
        assert_success
        results+=("$(grep -o 'result: .*' <<<"$output" | sort)")
        cluster_reset
    done
    assert_equal "$(grep -c . <<<"${results[0]}")" "$2"
    assert_equal "${results[1]}" "${results[0]}"
    assert_equal "$(grep -hE '^ddp: (error|warning)' out err | grep -v "${ALLOWED:-^$}")" ''
}

@test "accelerate-config" {
    unchanged accelerate-config 2
}

@test "accelerate-cpu" {
    unchanged accelerate-cpu 2
}

@test "accelerate-flags" {
    unchanged accelerate-flags 2
}

@test "agent-per-task" {
    unchanged agent-per-task 2
}

@test "exported-master" {
    unchanged exported-master 2
}

@test "file-store" {
    unchanged file-store 2
}

@test "folds-one-node" {
    ALLOWED='each train a whole world' unchanged folds-one-node 2
}

@test "folds-stacked" {
    ALLOWED='each train a whole world' unchanged folds-stacked 2
}

@test "folds-standalone" {
    ALLOWED='each train a whole world' unchanged folds-standalone 2
}

@test "input" {
    unchanged input 2
}

@test "jax" {
    unchanged jax 2
}

@test "launch-nodes-as-ranks" {
    unchanged launch-nodes-as-ranks 2
}

@test "lightning" {
    unchanged lightning 2
}

@test "localhost" {
    unchanged localhost 2
}

@test "loop-flags" {
    unchanged loop-flags 2
}

@test "loop-ranks" {
    unchanged loop-ranks 2
}

@test "loop-wrapper" {
    unchanged loop-wrapper 2
}

@test "mpi-pmix" {
    # On a busy machine Open MPI's own disconnect now and then logs an error, with or without --ddp.
    UCX_LOG_FILE=stderr unchanged mpi-pmix 3
}

@test "mpirun-in-task" {
    unchanged mpirun-in-task 4
}

@test "multi-prog" {
    unchanged multi-prog 3
}

@test "program-defaults" {
    unchanged program-defaults 2
}

@test "rank-wrapper" {
    unchanged rank-wrapper 2
}

@test "spawn-tcp" {
    unchanged spawn-tcp 4
}

@test "staging" {
    unchanged staging 2
}

@test "torchrun-c10d" {
    unchanged torchrun-c10d 2
}

@test "torchrun-idle-rank" {
    unchanged torchrun-idle-rank 2
}

@test "torchrun-late-rank" {
    unchanged torchrun-late-rank 2
}

@test "torchrun-repository" {
    unchanged torchrun-repository 2
}

@test "torchrun-standalone" {
    unchanged torchrun-standalone 2
}
