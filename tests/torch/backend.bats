# torch_coll on any PyTorch, against Gloo and known values.
# shellcheck disable=SC2154 # torch.bash sets python

load ../lib/assert
load torch

@test "every operation, type and layout gives Gloo's result" {
    scenarios parity
}

@test "DDP reaches Gloo's weights, with overlap, futures and forked data loaders" {
    scenarios training
}

@test "groups come and go, and failures and refusals are exceptions" {
    scenarios lifecycle
}

@test "tensors on a stand-in for an accelerator pass through host memory" {
    scenarios devices
}

@test "TORCH_COLL=1 puts Gloo's groups on coll" {
    TORCH_COLL=1 scenarios replacing
}

@test "TORCH_COLL is read as people type it, and when off nothing is imported" {
    load_with() {
        TORCH_COLL=$1 PYTHONPATH=$ROOT/contrib/torch "$python" -B -c 'import sys, torch_coll_autoload
print(torch_coll_autoload.replaces_gloo() or torch_coll_autoload.load() or
      [name for name in sys.modules if "torch" in name])'
    }
    for value in 1 ' On' TRUE yes; do
        assert_equal "$(load_with "$value")" True
    done
    for value in '' 0 off False 'no '; do
        assert_equal "$(load_with "$value")" "['torch_coll_autoload']"
    done
    run -1 load_with gloo
    assert_contains "TORCH_COLL is 'gloo', but must be 1 or 0"
}
