# shellcheck disable=SC2154 # `counted` sets rxe1 and rxe2
load ../rdma

SUMS=$BUILD/tests/rdma-rank

@test "under a low ulimit -l the job goes on over TCP, with one warning" {
    for kib in 64 8192; do
        MEMLOCK=$((kib << 10)) counted ranks g1,g2 "$SUMS" 2
        assert_success
        assert_warning "ulimit -l is $kib KiB on g1, too little for RDMA; .*LimitMEMLOCK.* Using TCP"
        assert_equal $((rxe1 + rxe2)) 0
    done
}

@test "without TCP it fails with the cure, and ddp-check has said so" {
    MEMLOCK=65536 run ranks g1,g2 UCX_TLS=rc "$SUMS" 2
    assert_equal "$(grep -c 'ulimit -l is 64 KiB.*LimitMEMLOCK' <<<"$output")" 2
    assert_contains 'statuses: 1 1'
    MEMLOCK=65536 run ranks g1,g2 "$BUILD/bin/ddp-check" --timeout 60
    assert_failure
    assert_matches '^FAILED +memlock +ulimit -l is 64 KiB on g'
}

@test "a low soft limit is raised" {
    MEMLOCK=65536:unlimited counted ranks g1,g2 "$SUMS" 2
    assert_success
    assert_carried_mib $((rxe1 + rxe2)) 4
    refute_warning
}

@test "a buffer larger than the limit is copied, and a limit for one port leaves the other out" {
    MEMLOCK=$((13 << 20)) counted ranks g1,g2 "$SUMS" 16
    assert_success
    assert_carried_mib "$rxe1" 32
    assert_idle "$rxe2"
    assert_warning 'ulimit -l is 13312 KiB on g1, too little for all RDMA ports'
    refute_contains 'UCX  '
}

@test "queues that the user has made too long for the limit give an error, where UCX would spin" {
    local long=(UCX_IB_RX_QUEUE_LEN=4096 UCX_IB_RX_BUFS_GROW=4096)
    MEMLOCK=$((13 << 20)) run ranks g1,g2 "${long[@]}" UCX_UD_RX_QUEUE_LEN_INIT=4096 "$SUMS" 1
    assert_matches 'cannot start UCX, which needs more locked memory .*LimitMEMLOCK'
    assert_contains 'statuses: 1 1'
    MEMLOCK=$((13 << 20)) run ranks g1,g2 "${long[@]}" UCX_LOG_LEVEL=error "$SUMS" 1
    assert_matches 'needs more locked memory .*LimitMEMLOCK'
    MEMLOCK=$((13 << 20)) run ranks g1,g2 "${long[@]}" "$SUMS" 1
    assert_matches 'needs more locked memory .*LimitMEMLOCK'
    assert_contains 'statuses: 1 1'
}
