# One test for each promise of coll_shrink on one host. `chaos-survivors` adds nodes and cuts.

load common

survive() {
    run job "$1" "$BUILD/tests/survivor" "${@:2}"
    refute_contains " broken "
}

@test "the survivors of rank 0, or of a whole node, go on in their order" {
    COLL_TEST_FANOUT=1 survive 0,0,1,1 victims=0
    assert_ranks 3 "failed [0-9.]+ 0: .*has died"
    assert_ranks 3 "shrunk [0-9.]+ 1,2,3$"
    assert_ranks 3 "done"
    survive 0,0,0,1,1 victims=0,1,2 split=1
    assert_ranks 2 "shrunk [0-9.]+ 4,3$"
    assert_ranks 2 "done"
}

@test "after an abort all go on, and a rank that is slow to notice is waited for" {
    survive 0,1,0 victims=1 fault=abort late=0 lateness=1.3
    assert_ranks 3 "failed [0-9.]+ 1: .*the loss is NaN"
    assert_ranks 3 "shrunk [0-9.]+ 0,1,2$"
    assert_ranks 3 "done"
}

@test "another rank may die during the shrink" {
    for delay in 0 0.001 0.004; do
        survive 0,1,0,1 victims=3 second=0 second_delay=$delay
        assert_ranks 2 "shrunk [0-9.]+ 1,2$"
        assert_ranks 2 "done"
    done
}

@test "a stopped rank stays out, even if it wakes when the others have finished" {
    cd "$BATS_TEST_TMPDIR"
    # Rank 3 is stopped only once a death has failed the world, so no verdict names it.
    COLL_TIMEOUT=1.5 job --logs . 5 "$BUILD/tests/survivor" victims=0 second=3 second_fault=stop 3>&- &
    for rank in 1 2 4; do
        wait_until 30 grep -qs " done " "$rank.log"
    done
    kill -CONT "$(<3.pid)"
    wait $! || true
    run cat ./*.log
    assert_ranks 3 "shrunk [0-9.]+ 1,2,4$"
    assert_matches "^rank 3 out .*coll_shrink failed"
}
