#!/usr/bin/env bats
# Verdicts on conda-forge's PyTorch, JAX and Accelerate, and inside Apptainer.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch
load ../../lib/apptainer

setup_file() {
    CONDA=$("$ROOT/contrib/deps/conda-env" frameworks)/bin
    export CONDA
    use_apptainer
    cluster_start
}

hang() {
    capture start -N2 --ddp-watch=8 --ddp-hang-limit=9 -- "$@"
}

@test "JAX: a sleep, an endless loop, SIGSTOP, and a rank that is late" {
    local fault
    for fault in sleep loop stop; do
        hang "$CONDA/python" "$ROOT/tests/watch/hang_jax.py" $fault 1
        assert_hung "rank 1 on n2: fetch_batch ($(in_python $fault))"
    done
    hang "$CONDA/python" "$ROOT/tests/watch/hang_jax.py" late 1
    assert_hung "rank 1 on n2: arrive ($(in_python late))"
}

@test "a new PyTorch: a stuck loader on Gloo, and a lock on coll" {
    hang "$CONDA/python" "$HANG_PY" loader 0
    assert_hung "rank 0 on n1: __getitem__ ($(in_python loader))"
    BACKEND=coll PYTHONPATH=$ROOT/contrib/torch LD_LIBRARY_PATH=$BUILD/lib hang "$CONDA/python" "$HANG_PY" lock 1
    assert_hung "rank 1 on n2: fetch_batch ($(in_python lock))"
}

@test "accelerate's workers are the ranks" {
    hang ddp-run "$CONDA/accelerate" launch --multi_gpu --num_machines 2 --num_processes 4 --machine_rank '{NODE_RANK}' \
        --main_process_ip '{MASTER_ADDR}' --main_process_port '{MASTER_PORT}' "$HANG_PY" sleep 2
    assert_hung "rank 2 on n2: fetch_batch ($(in_python sleep))"
}

@test "a rank inside Apptainer" {
    make_sandbox "$PWD/box" "$PYTHON"
    cp "$ROOT"/tests/watch/{faults,hang_standin}.py "$NCCL" box/opt
    NCCL=/opt/libnccl.so.2 hang apptainer exec --userns --bind "$PWD:/mnt" --pwd /mnt "$PWD/box" \
        "$PYTHON" /opt/hang_standin.py lock 1
    assert_hung "rank 1 on n2: fetch_batch ($(in_python lock))"
}
