#!/usr/bin/env bats
# PyTorch as the reference, and real data.

load common

FASHION=/usr/share/datasets/fashion-mnist

# record NAME RANKS FLAG...: 20 steps, with the weights before and after.
record() {
    mkdir "$1"
    ddp-mlp "${@:3}" --steps 0 --checkpoint "$1/start.safetensors"
    train "${@:2}" --steps 20 --log-interval 1 --metrics "$1/metrics.jsonl" \
        --checkpoint "$1/end.safetensors"
}

@test "losses, weights and Adam's averages agree with PyTorch over 20 steps" {
    record sgd 3 --batch-size 8 --lr 0.1 --num-samples 100 --seed 3
    record adam 2 --batch-size 24 --optimizer adam --num-samples 100 --parallelism tensor
    record fashion-sgd 2 --batch-size 12 --lr 0.1 --data $FASHION
    record fashion-adam 2 --batch-size 12 --optimizer adam --data $FASHION
    run -0 /usr/bin/python3 -B "$BATS_TEST_DIRNAME/reference.py" sgd adam fashion-sgd fashion-adam
    assert_equal "$(grep -c agrees <<<"$output")" 4
}

@test "one epoch of Fashion-MNIST passes 0.8" {
    run -0 train 2 --data $FASHION --optimizer adam --batch-size 64 --epochs 1
    assert_equal "$(field steps)" 469
    holds "$(field accuracy) > 0.8"
}
