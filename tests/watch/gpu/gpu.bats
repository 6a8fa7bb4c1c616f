#!/usr/bin/env bats
# The watcher and the templates on real CUDA and NCCL. Two nodes share the machine's first GPU, which
# NCCL allows because they look like two hosts.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

has_gpu() {
    nvidia-smi -L 2>/dev/null | grep -q '^GPU '
}

setup_file() {
    has_gpu || return 0
    python3 -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null ||
        PATH=$("$ROOT/contrib/deps/conda-env" gpu)/bin:$PATH
    export PATH BACKEND=nccl
    cluster_start -N2 --gpus 1
}

teardown_file() {
    ! has_gpu || cluster_stop
}

setup() {
    has_gpu || skip 'nvidia-smi lists no GPU'
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    ! has_gpu || cluster_reset
}

on_gpus() {
    capture timeout 300 srun -N2 --gres=gpu:1 --ddp --ddp-watch=20 --ddp-hang-limit=21 python3 "$HANG_PY" "$@"
}

@test "on NCCL, a sleep, an endless loop and a stuck loader are named" {
    on_gpus sleep 1
    assert_hung "rank 1 on n2: fetch_batch ($(in_python sleep))"
    on_gpus loop 0
    assert_hung "rank 0 on n1: fetch_batch ($(in_python loop))"
    on_gpus loader 1
    assert_hung "rank 1 on n2: __getitem__ ($(in_python loader))"
}

@test "on NCCL, a straggler prints nothing" {
    on_gpus straggle 1 8
    assert_success
    assert_quiet
}

@test "the PyTorch templates form a group on NCCL" {
    local template
    cp "$ROOT"/examples/sbatch/* .
    for template in pytorch.sh torchrun.sh; do
        run timeout 300 sbatch --wait -o out --gres=gpu:1 --ntasks-per-node=1 -c2 $template --check
        assert_success
        assert_contains nccl "$(<out)"
    done
}
