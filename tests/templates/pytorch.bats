#!/usr/bin/env bats
# The PyTorch templates, with Debian's PyTorch. The GPUs are fake, so it runs on CPUs over Gloo.

load common

setup_file() {
    cluster_start -N2 --gpus 4
    # Debian 12's torchrun crashes unless some rank's output is redirected.
    export PET_REDIRECTS=9:1 PET_TEE=9:1 PET_MONITOR_INTERVAL=0.1
}

@test "pytorch.sh trains on CPUs, and only rank 0 logs and saves" {
    provide python3 /usr/bin/python3
    submit --gres=none --ntasks-per-node=1 pytorch.sh --epochs 2
    assert_equal "$(grep -c '^epoch=' <<<"$output")" 2
    assert_matches '^epoch=2 loss=0\.[0-9]+ ranks=2$'
    assert_equal "$(grep -c '^saved model.pt' <<<"$output")" 1
    assert_equal "$(echo model.pt*)" model.pt
}

@test "pytorch.sh --check only tests the backend, with one task for each GPU" {
    provide python3 /usr/bin/python3
    submit --gres=gpu:2 --ntasks-per-node=2 pytorch.sh --check
    assert_equal "$output" 'gloo works on 4 ranks (cpu)'
    [ ! -e model.pt ]
}

@test "the example script does not pass a check of NCCL without a GPU" {
    run -1 srun --ddp /usr/bin/python3 train.py --check --backend NCCL
    assert_contains 'nccl needs a GPU'
}

@test "torchrun.sh is the same file for one node or two" {
    provide torchrun /usr/bin/torchrun
    submit --nodes=1 --gres=gpu:2 torchrun.sh --check
    assert_contains 'gloo works on 2 ranks'
    PET_NO_PYTHON=1 submit_example torchrun.sh
    formed 8
}

@test "torchrun_explicit.sh forms its group" {
    provide torchrun /usr/bin/torchrun
    PET_NO_PYTHON=1 submit_example torchrun_explicit.sh
    formed 8
}

# Eight workers that each import PyTorch would take long, so the allreduce example stands in.
submit_example() {
    [[ -e bin/train.py ]] || provide train.py "$BUILD/tests/allreduce"
    submit "$1"
}
