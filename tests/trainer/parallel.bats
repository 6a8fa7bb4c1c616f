#!/usr/bin/env bats
# Any split of the work trains as one process does.

load common

@test "the same global batch trains alike on any number of ranks" {
    files dataset data 50 23
    flags=(--data data --hidden '9,7' --lr 0.1 --epochs 3)
    run -0 ddp-mlp "${flags[@]}" --batch-size 12 --checkpoint one
    accuracy=$(field accuracy)
    for layout in 2:6 0,1,0:4 4:3 6:2; do
        run -0 train "${layout%:*}" "${flags[@]}" --batch-size "${layout#*:}" --checkpoint many
        files close one many
        rm many
        assert_equal "$(field accuracy)" "$accuracy"
    done
}

@test "uneven and empty shards are weighted exactly: 10 samples on 3 ranks, and 2" {
    for samples in 10 2; do
        flags=(--num-samples "$samples" --epochs 3 --lr 0.05)
        ddp-mlp "${flags[@]}" --batch-size 3 --checkpoint one
        run -0 train 3 "${flags[@]}" --checkpoint three
        assert_contains 'identical on 3 ranks'
        files close one three
        rm one three
    done
}

@test "a model of several buckets and slices trains alike under both parallelisms" {
    flags=(--input-dim 901 --hidden '400,301' --steps 3 --lr 0.01)
    ddp-mlp "${flags[@]}" --batch-size 6 --checkpoint one
    train 0,0,1 "${flags[@]}" --batch-size 2 --checkpoint data
    files close one data
    train 0,0,1 "${flags[@]}" --batch-size 6 --parallelism tensor --checkpoint tensor
    files close one tensor
}

@test "a sharded update has the bits of a whole one, and resumes exactly" {
    flags=(--input-dim 301 --hidden '200,171' --optimizer adam --batch-size 5)
    train 2 "${flags[@]}" --steps 4 --checkpoint sharded --param-dir shards
    train 2 "${flags[@]}" --steps 4 --checkpoint whole --param-dir wholes --survive
    cmp sharded whole
    diff -r shards wholes
    train 0,0,1 "${flags[@]}" --steps 5 --checkpoint straight
    train 0,0,1 "${flags[@]}" --steps 3 --checkpoint resumed --checkpoint-interval 1
    train 0,0,1 "${flags[@]}" --steps 5 --checkpoint resumed --resume
    cmp straight resumed
}

@test "tensor parallelism matches one process at any depth, also for widths that do not divide" {
    files dataset data 50 23
    for hidden in 7 11,5 8,13,10 5,2,7,1; do
        flags=(--data data --hidden "$hidden" --batch-size 8 --epochs 2 --optimizer adam --lr 0.01)
        run -0 ddp-mlp "${flags[@]}" --checkpoint one
        accuracy=$(field accuracy)
        run -0 train 3 "${flags[@]}" --parallelism tensor --checkpoint three
        files close one three
        rm one three
        assert_equal "$(field accuracy)" "$accuracy"
    done
}

@test "under tensor parallelism a rank holds only its rows or columns" {
    run -0 train 3 --parallelism tensor --hidden 8,13,10 --param-dir params
    assert_matches '^rank 2 of 3 on .*: 107 parameters'
    run -0 files show params/rank-2.safetensors
    assert_equal "$(grep -v grad <<<"$output" | xargs)" "0.weight=[2, 10] 0.bias=[2] \
2.weight=[13, 2] 2.bias=[13] 4.weight=[3, 13] 4.bias=[3] 6.weight=[1, 3] 6.bias=[1]"
}

@test "the hash of the weights does not depend on how they are split" {
    run -0 ddp-mlp --hidden 7,5 --steps 0
    hash=$(field weights)
    for parallelism in data tensor; do
        run -0 train 3 --hidden 7,5 --steps 0 --parallelism $parallelism
        assert_equal "$(field weights)" "$hash"
    done
}
