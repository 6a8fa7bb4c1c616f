load common

@test "a short soak shows no growth in memory, descriptors or threads" {
    UCX_TLS=tcp run job 0,0,1 "$BUILD/tests/soak" 4000 8
    assert_success
}
