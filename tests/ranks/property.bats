# Random collectives against the serial reference. Small chunks let tiny inputs fill the pipelines.

# shellcheck disable=SC2030,SC2031 # each test has its own environment
load ranks

@test "1 to 8 and 13 ranks on one node" {
    COLL_TEST_CHUNK=256 property 200 1500 1 2 3 4 5 6 7 8
    COLL_TEST_CHUNK=64 property 60 700 2 13
}

@test "each rank on its own node" {
    COLL_TEST_CHUNK=256 property 120 1500 0,1 0,1,2 0,1,2,3 0,1,2,3,4,5,6
}

@test "uneven and interleaved nodes" {
    COLL_TEST_CHUNK=200 property 120 1500 0,0,1 0,1,0,1 2,0,0,1,0 0,0,1,1,2,2 1,0,2,0,1,0,0,1
}

@test "the ring" {
    COLL_ALGO=ring COLL_TEST_CHUNK=64 property 80 700 2 3 0,1,0,2,2 8
}

@test "the tree" {
    COLL_ALGO=tree COLL_TEST_CHUNK=128 property 80 1000 2 0,1,2 4 0,1,0,1,1,2 7 11
}

@test "the hierarchy, which in one node only COLL_ALGO chooses" {
    COLL_ALGO=hierarchy COLL_TEST_CHUNK=128 property 80 1000 2 3 0,1,1,0
    COLL_ALGO=hierarchy COLL_LOG=info run ranks 3 lifecycle two_worlds
    assert_matches "count=1000, .*: shared-memory exchange over 3 ranks, then .*, in 1 slice"
    assert_matches "coll_finalize.*, then shared-memory exchange"
    COLL_LOG=info run ranks 3 lifecycle two_worlds
    assert_matches "coll_finalize\(\): shared-memory exchange over 3 ranks, in 1 slice"
}

@test "chunks of the real size" {
    property 40 600000 2 3 0,1 0,1,0,1
    COLL_ALGO=ring property 20 600000 0,1,2
}

@test "over TCP, which UCX would not choose within one host" {
    export UCX_TLS=tcp,self
    COLL_TEST_CHUNK=256 property 80 1500 0,1,2 0,1,0,2,3
    property 20 600000 0,1 0,1,0,2
}

@test "two and three rails, in teams and striped" {
    export UCX_TLS=tcp,self
    COLL_NET=lo,lo COLL_TEST_CHUNK=256 property 60 1500 0,1 0,1,0,1 0,1,2,0,1,0,0,2 0,0,1
    COLL_NET=' lo, lo,127.0.0.0/8' property 15 600000 0,1 0,0,1,1
    COLL_NET=lo,lo ranks 0,1,0,1 messages one_tag_keeps_order
}

@test "each SIMD level" {
    for level in portable avx2; do
        COLL_TEST_SIMD=$level property 200 3000 3
    done
}
