#!/usr/bin/env bats
# Real training under each kind of fault ends with the weights of an undisturbed run.
# FAULTS and SEED choose the trainer's series.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../retry

# PyTorch starts seven times in a test, which takes ten minutes on a crowded machine.
export BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:+900}

teardown_file() {
    :
}

teardown() {
    cluster_stop
}

# survive FAULTS CHAOS_ARGUMENT...
survive() {
    on login chaos --faults "$@" >out 2>err || fail "$(cat out; tail -n 40 err)" || return
    # shellcheck disable=SC2034 # for the assertion
    stderr=$(<err)
    grep -h '^fault \|^ddp: finished' out err | sed 's/^/# /' >&3
    assert_summary "finished; $(($1 + 1)) attempts"
}

@test "the trainer survives seeded faults in one allocation" {
    local faults=${FAULTS:-5}
    local train=(ddp-mlp --optimizer adam --steps $((3000 + faults * 400)) --log-interval 100000)
    # Of five faults, two may cost a node for good and two are half a reason to replace one.
    chaos_cluster_start $((3 + faults * 3 / 5 + 2))
    survive "$faults" --seed "${SEED:-1}" --workers 3 --program ddp-mlp --checkpoint saved -- \
        --ddp-hang-limit=10 "${train[@]}" --checkpoint saved --checkpoint-interval 5 --resume
    run -0 srun -N3 --ddp "${train[@]}"
    assert_equal "$(grep -o 'weights=.*' out | tail -n 1)" "$(grep -o 'weights=.*' <<<"$output")"
}

# pytorch_survives LAUNCHER...
pytorch_survives() {
    local train=("$@" "$ROOT/examples/sbatch/train.py" --epochs 80)
    chaos_cluster_start 6
    survive 5 --program train.py --checkpoint saved -- \
        --ddp-hang-limit=30 "${train[@]}" --checkpoint saved --save faulty.pt
    srun -N2 --ddp "${train[@]}" --save calm.pt >/dev/null
    "$PYTHON" -c 'import torch
faulty, calm = torch.load("faulty.pt"), torch.load("calm.pt")
assert calm and all(faulty[name].equal(calm[name]) for name in calm)'
}

@test "an unchanged PyTorch script survives each kind" {
    pytorch_survives "$PYTHON"
}

@test "the same under torchrun" {
    # Debian 12's torchrun crashes unless some rank's output is redirected.
    export PET_REDIRECTS=9:1 PET_TEE=9:1
    pytorch_survives torchrun
}
