load ranks

@test "uneven counts in a node" {
    COLL_TEST_CHUNK=256 ranks 1 uneven small
    COLL_TEST_CHUNK=256 ranks 2 uneven small
    COLL_TEST_CHUNK=64 ranks 5 uneven small
    ranks 2 uneven small large
    ranks 3 uneven small large
}

@test "uneven counts across nodes, with each algorithm" {
    COLL_TEST_CHUNK=256 ranks 0,1,0,2 uneven small
    COLL_TEST_CHUNK=128 COLL_ALGO=ring ranks 0,1,0 uneven small
    COLL_TEST_CHUNK=128 COLL_REPRODUCIBLE=1 COLL_ALGO=tree ranks 5 uneven small
    UCX_TLS=tcp,self ranks 0,1,0 uneven large
}

@test "uneven counts that disagree are named, and no rank succeeds" {
    ranks 3 uneven bad_arguments disagreements
    ranks 0,1,2 uneven disagreements
}
