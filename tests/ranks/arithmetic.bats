load ranks

@test "the rules of coll.h hold for each algorithm" {
    ranks 5 arithmetic stated_rules
    for algorithm in ring tree hierarchy; do
        COLL_ALGO=$algorithm ranks 0,1,0,2,0 arithmetic stated_rules
    done
}

@test "reproducible: one tensor and its pieces sum in the documented order" {
    for layout in 3 0,1,0,1 5 0,0,1,1,1,2 0,1,2,3,4,5,6; do
        COLL_REPRODUCIBLE=1 ranks "$layout" arithmetic whole_and_pieces subnormals_are_kept
    done
}

@test "reproducible: the reference's bits at any count, offset, layout and SIMD level" {
    export COLL_REPRODUCIBLE=1 COLL_TEST_CHUNK=256
    COLL_TEST_SIMD=portable property 120 1500 1 3 0,1,1,0,2
    COLL_TEST_SIMD=avx2 property 120 1500 0,1 6
    COLL_ALGO=tree property 120 1500 4 0,1,0,1,0,1,2
    property 120 1500 2 8
    unset COLL_TEST_CHUNK
    property 30 300000 3 0,1,0
}

@test "reproducible: algorithms with another order are refused" {
    for algorithm in ring hierarchy; do
        COLL_REPRODUCIBLE=1 COLL_ALGO=$algorithm run ranks 3 lifecycle locality
        assert_contains "statuses: 1 1 1"
        assert_matches "coll_init.*COLL_REPRODUCIBLE"
    done
}
