# torch_coll against Gloo. TORCH_PYTHON names another Python than Debian's.

load ../lib/assert

scenarios() {
    PYTHONPATH=$ROOT/contrib/torch PYTHONDONTWRITEBYTECODE=1 \
        "${TORCH_PYTHON:-/usr/bin/python3}" "$BATS_TEST_DIRNAME/$1.py"
}

@test "every operation, type and layout gives Gloo's result" {
    scenarios parity
}

@test "DDP reaches Gloo's weights, with overlap, futures and forked data loaders" {
    scenarios training
}

@test "groups come and go, and failures and refusals are exceptions" {
    scenarios lifecycle
}

@test "functional collectives, FSDP and distributed checkpoints work" {
    [[ -n ${TORCH_PYTHON:-} ]] || skip "Debian's PyTorch may lack them: make test-torch2"
    scenarios sharding
}
