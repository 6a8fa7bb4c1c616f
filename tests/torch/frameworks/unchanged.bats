# Programs that never import torch_coll, once pip has installed it: make test-torch2.
# shellcheck disable=SC2154 # torch.bash sets python

load ../../lib/cluster
load ../torch

setup_file() {
    export SITE=$BATS_FILE_TMPDIR/site
    cp -r "$ROOT/contrib/torch" "$BATS_FILE_TMPDIR/source"
    "$python" -m pip --quiet --no-cache-dir install --no-index --no-build-isolation --no-deps \
        --target "$SITE" "$BATS_FILE_TMPDIR/source"
    cluster_start -N2
}

teardown_file() {
    cluster_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export PYTHONPATH=$SITE LD_LIBRARY_PATH=$BUILD/lib HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1
}

# sums [BACKEND]: two ranks say whether their sum ran in libcoll.
sums() {
    srun --ddp -N2 "$python" -c 'import sys, torch, torch.distributed as dist
dist.init_process_group(*sys.argv[1:])
with torch.autograd.profiler.profile() as profile:
    dist.all_reduce(total := torch.ones(1))
print(total.item(), *(event.name for event in profile.function_events if "all_reduce" in event.name))
' "$@"
}

@test "the name coll needs no import" {
    needs_torch 2.14
    run -0 sums coll
    assert_equal "$(grep -c '^2.0 coll:all_reduce$' <<<"$output")" 2
}

@test "TORCH_COLL decides where a program runs that says gloo, or nothing" {
    needs_torch 2.10
    run -0 sums gloo
    assert_equal "$(grep -c '^2.0 gloo:all_reduce$' <<<"$output")" 2
    for backend in gloo ''; do
        TORCH_COLL=1 run -0 sums ${backend:+"$backend"}
        assert_equal "$(grep -c '^2.0 coll:all_reduce$' <<<"$output")" 2
    done
}

@test "without TORCH_COLL, not even a broken package disturbs import torch" {
    needs_torch 2.10
    cp -r "$SITE" broken
    echo 'raise SystemError("broken")' >broken/torch_coll/__init__.py
    PYTHONPATH=$PWD/broken "$python" -c 'import torch'
    PYTHONPATH=$PWD/broken TORCH_COLL=1 run -1 "$python" -c 'import torch'
    assert_contains 'SystemError: broken'
}

@test "an unchanged Hugging Face Trainer script reaches Gloo's weights" {
    "$python" -c 'import importlib.util as u; exit(not u.find_spec("transformers"))' ||
        skip 'this Python has no transformers'
    for switch in 0 1; do
        TORCH_COLL=$switch COLL_LOG=info run -0 srun --ddp -N2 -n3 "$python" \
            "$BATS_TEST_DIRNAME/trainer.py" "out$switch"
        if ((switch)); then assert_contains allreduce; else refute_contains allreduce; fi
    done
    "$python" -c 'import torch
gloo, coll = torch.load("out0/change.pt"), torch.load("out1/change.pt")
assert gloo.abs().max() > 1e-3
torch.testing.assert_close(coll, gloo, rtol=0, atol=1e-6)'
}
