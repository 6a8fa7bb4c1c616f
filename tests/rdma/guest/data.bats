# shellcheck disable=SC2154 # `counted` sets rxe1 and rxe2
load ../rdma

SUMS=$BUILD/tests/rdma-rank
# Soft-RoCE looks so slow that UCX would avoid these paths.
EAGER_FOR_ZERO_COPY=(UCX_RNDV_THRESH=16k UCX_ZCOPY_THRESH=1k)

@test "a lone rank stripes over both ports, pins little, and registers its buffer once for each" {
    counted ranks g1,g2 COLL_LOG=info "$SUMS" 8
    assert_success
    assert_contains 'messages to rank 1 use rc_verbs/rxe1:1,rc_verbs/rxe2:1'
    assert_carried_mib "$rxe1" 7
    assert_carried_mib "$rxe2" 7
    assert_equal "$(grep -Ec '^pinned=([1-9]|1[0-5]) registered=(1[6-9]|2[0-9])$' <<<"$output")" 2
    refute_warning
}

@test "two ranks of a node take a port each, and a gathered block crosses once" {
    counted ranks g1,g1,g2,g2 COLL_LOG=info "$SUMS" 8 allgather
    assert_success
    assert_matches 'rank 0: messages to rank 2 use rc_verbs/rxe1:1$'
    assert_matches 'rank 1: messages to rank 3 use rc_verbs/rxe2:1$'
    assert_carried_mib "$rxe1" 4
    assert_carried_mib "$rxe2" 4
    ((rxe1 + rxe2 < 11 * 256))
}

@test "every collective is right on rc and ud, on uneven nodes too" {
    for transport in rc ud; do
        counted ranks g1,g2,g1 UCX_TLS=$transport,self "$BUILD/tests/ranks-property" 1 25 60000
        assert_success
        assert_carried_mib $((rxe1 + rxe2)) 1
        counted ranks g1,g2 UCX_TLS=$transport,self "${EAGER_FOR_ZERO_COPY[@]}" \
            "$BUILD/tests/ranks-property" 2 25 200000
        assert_success
        assert_carried_mib $((rxe1 + rxe2)) 1
    done
}

@test "sends and receives are right" {
    counted ranks g1,g2 "$BUILD/tests/ranks-messages" one_tag_keeps_order
    assert_success
    assert_carried_mib $((rxe1 + rxe2)) 1
}

@test "the trainer ends with identical parameters on rc and ud" {
    for transport in rc ud; do
        counted ranks g1,g2 UCX_TLS=$transport,self "$BUILD/bin/ddp-mlp" --num-samples 64 --epochs 1
        assert_success
        assert_contains 'identical on 2 ranks'
        ((rxe1 > 20))
    done
}

@test "where RDMA is ruled out, TCP has its settings: a finished send has left" {
    for transports in ^ib tcp,self; do
        counted ranks g1,g2 UCX_TLS=$transports COLL_LOG=info "$SUMS" 0 "got-$RANDOM"
        assert_success
        assert_contains 'use tcp/eth0'
        assert_equal $((rxe1 + rxe2)) 0
        refute_warning
    done
}

@test "a site's ucx.conf chooses the port" {
    mkdir -p "$GUESTS/site"
    echo UCX_NET_DEVICES=rxe2:1 >"$GUESTS/site/ucx.conf"
    counted ranks g1,g2 "UCX_CONFIG_DIR=$GUESTS/site" "$SUMS" 1
    assert_success
    assert_equal "$rxe1" 0
    assert_carried_mib "$rxe2" 2
}

@test "ddp-check names the ports, and measures each" {
    run ranks g1,g2 "$BUILD/bin/ddp-check" --timeout 60
    assert_matches '^ok +memlock +no limit'
    assert_matches '^ok +rails .* rxe1:1 rxe2:1$'
    assert_matches ' rail 1 +rc_verbs/rxe2:1: the slowest link'
}
