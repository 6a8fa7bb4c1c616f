# shellcheck disable=SC2154 # `counted` sets rxe1 and rxe2
load ../rdma

SUMS=$BUILD/tests/rdma-rank

teardown() {
    on g2 'ip neigh flush all nud permanent; ip link set eth1 up; ip link set eth2 up'
    for guest in g1 g2; do
        on $guest 'ethtool -s eth1 speed 1000 duplex full; ethtool -s eth2 speed 1000 duplex full'
    done
}

# black_hole LINK: g2's packets there go to nobody.
black_hole() {
    on g2 "ip neigh replace 10.$1.0.1 dev eth$1 lladdr 52:54:00:99:99:99 nud permanent"
}

@test "a port that leads nowhere is left out, by name" {
    black_hole 1
    counted ranks g1,g2 "$SUMS" 2
    assert_success
    assert_warning 'Leaving out rxe1:1 of g., which hears nothing from rxe1:1 of g.\.$'
    assert_carried_mib "$rxe2" 4
}

@test "if all do, TCP takes over" {
    black_hole 1
    black_hole 2
    run ranks g1,g2 COLL_LOG=info "$SUMS" 2
    assert_success
    assert_warning 'Leaving out rxe1:1 .* Leaving out rxe2:1 .* Using TCP instead of RDMA'
    assert_contains 'use tcp/eth0'
}

@test "a port that is down on one host is left out on all" {
    on g2 'ip link set eth1 down'
    counted ranks g1,g2 "$SUMS" 2
    assert_success
    assert_warning 'Leaving out rxe1:1 of g1: on g2 its like is missing, down'
    assert_carried_mib "$rxe2" 4
}

@test "a slower port takes over from a faster one that leads nowhere" {
    for guest in g1 g2; do
        on $guest 'ethtool -s eth1 speed 100000 duplex full; ethtool -s eth2 speed 10000 duplex full'
    done
    counted ranks g1,g2 "$SUMS" 2
    assert_carried_mib "$rxe1" 4
    assert_idle "$rxe2"
    black_hole 1
    counted ranks g1,g2 "$SUMS" 2
    assert_success
    assert_warning 'Leaving out rxe1:1 of g., which hears nothing from rxe1:1 of g.\.$'
    assert_carried_mib "$rxe2" 4
}

@test "ranks that were each given a port sum over both, and are told that those are not routed" {
    counted ranks g1,g1,g2,g2 sh -c 'UCX_NET_DEVICES=rxe$((LOCAL_RANK + 1)):1 exec "$0" 8' "$SUMS"
    assert_success
    assert_warning 'rxe1:1 of g1 does not reach rxe2:1 of g2, .* same list'
    assert_carried_mib "$rxe1" 4
    assert_carried_mib "$rxe2" 4
}

@test "a killed rank is named, on rc and ud" {
    for transport in rc ud; do
        run ranks g1,g2 UCX_TLS=$transport,self "$RANK_PROGRAM" call=allreduce count=100000 \
            fault=kill victim=1 at=3
        assert_matches '^rank 0 failed .*rank 1 \(g2\) has died'
        assert_contains 'statuses: 1 137'
    done
}

@test "a rank that dies before it has connected is named" {
    run ranks g1,g2 "$RANK_PROGRAM" call=allreduce fault=kill victim=1 at=split
    assert_matches '^rank 0 failed .*rank 1 \(g2\) has died'
    assert_contains 'statuses: 1 137'
}

@test "a rank that is stopped for longer than UCX's own deadline may go on" {
    on g2 'until pid=$(pgrep -r T -x fault-rank); do sleep 1; done; sleep 45; kill -CONT $pid' 3>&- &
    run ranks g1,g2 UCX_TLS=ud,self COLL_TIMEOUT=120 "$RANK_PROGRAM" call=allreduce count=100000 \
        calls=6 fault=stop victim=1 at=3
    assert_success
}

@test "a link that goes down in a call ends all ranks, and those that UCX spares name one" {
    # The guest keeps what it writes in its cache, so it must look itself.
    on g2 "timeout 100 sh -c 'until grep -qs ready $GUESTS/job.*.out; do sleep 1; done' &&
        sleep 3 && ip link set eth2 down" 3>&- &
    run ranks g1,g2,g1 COLL_TIMEOUT=20 "$RANK_PROGRAM" call=allreduce count=500000 calls=100000
    assert_matches '^rank . failed .*rank . \(g.\)'
    assert_matches '^statuses:( 1| 134)+$'
}
