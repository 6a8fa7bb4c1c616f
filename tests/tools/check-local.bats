# shellcheck disable=SC2016 # each rank expands the code
load tools

# check RANKS CODE [OPTION...]: ddp-check on one node, after shell code that each rank runs.
check() {
    ranks "$1" bash -c 'export LOCAL_RANK=$RANK LOCAL_WORLD_SIZE=$WORLD_SIZE NODE_RANK=0 NNODES=1
        eval "$0"; exec ddp-check --timeout 30 "$@"' "${@:2}"
}

@test "ddp-check passes with one rank, and with spaces around its values" {
    run check 1 'MASTER_PORT=" $MASTER_PORT "'
    assert_success
    assert_contains 'ddp-check passed. It has not tested NCCL'
}

@test "ddp-check says how to start it" {
    run -1 env -u MASTER_ADDR ddp-check
    assert_contains 'MASTER_ADDR is not set'
    assert_contains 'srun --ddp ddp-check'
    run -2 ddp-check --timeout soon
    assert_contains "not 'soon'"
}

@test "ddp-check names each kind of disagreement" {
    while IFS='|' read -r code message; do
        run check 3 "((RANK != 2)) || export $code"
        assert_failure
        assert_matches "$message"
        assert_contains 'cure:'
    done <<'END'
DDP_RUN_ID=old|DDP_RUN_ID is '' for rank 0 .* but 'old' for rank 2
WORLD_SIZE=4|WORLD_SIZE is '3' for rank . .* but '4' for rank 2
RANK=1|rank 1 on .* and rank 1 on .* have the same RANK
LOCAL_RANK=0|have the same LOCAL_RANK
END
    run check 2 'NNODES=2'
    assert_contains 'NNODES is 2, but NODE_RANK has 1 values'
    run check 2 'NNODES=2 NODE_RANK=$RANK'
    assert_matches 'LOCAL_WORLD_SIZE is 2 for rank 0 .* but 1 ranks have its NODE_RANK'
    run check 2 'export COLL_WIREUP=single'
    assert_contains 'by its variables, but 0 of 1 to libcoll'
}

@test "ddp-check's JSON holds any value, and the cure" {
    run --separate-stderr -1 env MASTER_ADDR=x MASTER_PORT=$'"%s\xff' ddp-check --json
    assert_json '[.ok, .checks[0].name, .checks[0].ok, .checks[0].cure != null, .not_tested]' \
        '[false,"variables",false,true,["NCCL"]]'
    assert_contains "MASTER_PORT is '\"%s?'" "$(jq -r '.checks[0].detail' <<<"$output")"
}

@test "ddp-check lists the ranks that never came" {
    run check 1 'WORLD_SIZE=4' --timeout 300ms
    assert_failure
    assert_matches '3 of 4 ranks did not reach 127.0.0.1 port [0-9]+ .*Missing ranks: 1-3$'
}

@test "ddp-check ignores strangers at the master port, and finds a wrong sum" {
    run check 2 'if ((RANK == 1)); then
            until { exec 5<>"/dev/tcp/127.0.0.1/$MASTER_PORT"; } 2>/dev/null; do sleep 0.05; done
            head -c 5000 /dev/zero >"/dev/tcp/127.0.0.1/$MASTER_PORT"
        fi; export '"${CORRUPT[*]@Q}"
    assert_failure
    assert_matches '^ok +master port'
    assert_matches 'FAILED +allreduce +rank 1 on .* has 1 wrong elements'
}
