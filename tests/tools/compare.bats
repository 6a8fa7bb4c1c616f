load tools

compare() {
    COLL_NET=lo timeout 100 "$ROOT/contrib/bench/compare" --seconds 0 --sizes 64K "$@"
}

@test "the comparison times libcoll beside a peer" {
    run compare node --peers openmpi4
    assert_success
    assert_matches '^\| Open MPI 4 +\| [0-9]'
    assert_matches '^\| 2 ranks in a node.* \| at 64 KiB at least 1.7 +\| [0-9.]+ +\| (met|\*\*missed\*\*) +\| Open MPI 4 +\|$'
    refute_contains 'left out'
}

@test "the comparison runs beside busy loops, and gives no verdict without a peer" {
    run compare busy shared --peers none
    assert_success
    assert_matches '^## 4 ranks in a node.*, beside busy loops'
    assert_matches '^\| Ordinary buffers, over ours +\| [0-9]'
    refute_contains 'at 64 KiB at least'
}

@test "all benchmarks run before the misses are listed" {
    cd "$BATS_TEST_TMPDIR"
    printf '%s\n' 'slow: ; @echo "rate 1: MISSED"; false' 'broken: ; @false' \
        'table: ; @echo "| a | **missed** |"' 'good: ; @echo "rate 2: met"' >Makefile
    run env -u MAKEFLAGS "$ROOT/contrib/bench/run-all" logs slow broken table good
    assert_failure
    assert_contains $'rate 2: met\n\n== Missed or failed: 3\nslow: rate 1: MISSED\nbroken: failed; see logs/broken.log\ntable: | a | **missed** |'
    run env -u MAKEFLAGS "$ROOT/contrib/bench/run-all" logs good
    assert_success
}

@test "the comparison times a baseline, and the uneven calls" {
    cp -r "$BUILD/lib" "$BATS_TEST_TMPDIR/old"
    run compare node uneven --peers none --baseline "$BATS_TEST_TMPDIR/old"
    assert_success
    assert_matches '^\| baseline, over ours +\| [0-9]'
    assert_contains '## alltoallv'
}

@test "the comparison refuses a wrong result" {
    run compare node --peers none --also "${CORRUPT[0]}"
    assert_failure
    assert_contains '1 wrong elements'
}

@test "the comparison refuses the wrong transport" {
    run compare node --peers none --also 'COLL_ALGO=ring UCX_TLS=tcp'
    assert_failure
    assert_matches 'TCP carried [0-9]+ bytes inside a node'
}
