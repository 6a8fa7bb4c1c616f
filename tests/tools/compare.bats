load tools

compare() {
    COLL_NET=lo timeout 100 "$ROOT/contrib/bench/compare" --seconds 0 --sizes 64K "$@"
}

@test "the comparison times libcoll beside a peer" {
    run compare node --peers openmpi4
    assert_success
    assert_matches '^\| Open MPI 4 +\| [0-9]'
    assert_matches '^\| 2 ranks in a node.* \| at 64 KiB at least 1.4 +\| [0-9.]+ +\| (met|\*\*missed\*\*)'
    refute_contains 'left out'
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
