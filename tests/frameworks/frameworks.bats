#!/usr/bin/env bats
# Unmodified programs of current frameworks form their group: make test-frameworks.

load ../slurm/steps

setup_file() {
    PATH=$PATH:$("$ROOT/contrib/deps/conda-env" frameworks)/bin
    export BIN=${PATH##*:} HERE=$BATS_TEST_DIRNAME
    cluster_start -N2 --hook 'minicluster link six eth1 "fd00::1:$MINICLUSTER_INDEX/64"'
}

# As assert_lines, without the line that PyTorch 2's Gloo prints for each rank.
assert_formed() {
    output=$(grep -v '^\[Gloo\]' <<<"$output")
    assert_lines "$@"
}

# assert_mean RANKS MEAN
assert_mean() {
    assert_success
    assert_equal "$(grep -o 'rank [0-9]* mean .*' <<<"$output" | sort)" \
        "$(seq -f "rank %g mean $2" 0 $(($1 - 1)))"
}

@test "PyTorch 2 forms with env://, over IPv4 and IPv6" {
    capture start -N2 -- "$BIN/python" "$ROOT/tests/slurm/forms" RANK
    assert_formed 'n1 0' 'n2 1'
    capture start -N2 --ddp-net=fd00::/64 -- "$BIN/python" "$ROOT/tests/slurm/forms" MASTER_ADDR
    assert_formed {n1,n2}' fd00::1:1'
}

@test "PyTorch 2's torchrun needs no flags at all, over IPv4 and IPv6" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -- "$BIN/torchrun" "$ROOT/tests/slurm/forms" RANK WORLD_SIZE
        assert_formed 'n1 0 2' 'n2 1 2'
    done
    capture start -N2 --ddp-net=eth1 -- "$BIN/torchrun" "$ROOT/tests/slurm/forms" RANK WORLD_SIZE
    assert_formed 'n1 0 2' 'n2 1 2'
}

@test "Lightning trains one model" {
    capture start -N2 --ntasks-per-node=2 -- "$BIN/python" "$HERE/lightning_train.py"
    assert_mean 4 2.5
}

@test "Accelerate forms with a task per process" {
    capture start -N2 -n3 -- "$BIN/python" "$HERE/accelerate_mean.py"
    assert_mean 3 2
}

@test "accelerate launch takes its flags from ddp-run" {
    capture start -N2 -- ddp-run "$BIN/accelerate" launch --multi_gpu \
        --num_machines '{NNODES}' --machine_rank '{NODE_RANK}' --num_processes '{WORLD_SIZE}' \
        --main_process_ip '{MASTER_ADDR}' --main_process_port '{MASTER_PORT}' "$HERE/accelerate_mean.py"
    assert_mean 2 1.5
}

@test "JAX forms" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -n3 -- "$BIN/python" "$HERE/jax_mean.py"
        assert_mean 3 2
    done
}
