load ranks

@test "messages match by tag and order" {
    for layout in 1 3 0,1,0; do
        ranks "$layout" messages one_tag_keeps_order tags_overtake receives_posted_first \
            communicators_are_separate bad_arguments_fail_alone from_any_rank the_oldest_receive_wins
    done
}

@test "a message of another count or type is refused" {
    ranks 2 messages disagreement_is_refused transport_is_named
    UCX_TLS=tcp,self ranks 0,1 messages disagreement_is_refused transport_is_named
}

@test "pending requests do not hide a rank that is stuck in its own code" {
    ranks 3 pending on_a_waiting_rank on_the_stuck_rank
}

@test "a rank that wakes after a failure connects to nobody" {
    ranks 3 pending a_sender_wakes_after_the_failure
}

@test "a bad argument to a collective is harmless on all ranks, and a mismatch on one" {
    for layout in 1 3 0,1,0; do
        ranks "$layout" arguments the_same_mistake_everywhere one_rank_asks_for_too_much_memory
    done
    ranks 2 arguments a_mistake_on_one_rank many_mistakes
    ranks 0,1 arguments a_mistake_on_one_rank many_mistakes
}

@test "splits order their ranks, know their nodes, and live and fail on their own" {
    for layout in 1 4 0,1,0,2,0,1; do
        ranks "$layout" lifecycle locality split_by_colour_and_key splits_outlive_their_parent \
            splits_fail_alone
    done
}

@test "init can be repeated, and leaks nothing" {
    ranks 0,1,0 lifecycle repeated_init_leaks_nothing two_worlds
}

@test "a program started alone is a world of one" {
    "$BUILD/tests/ranks-lifecycle" null_handles repeated_init_leaks_nothing two_worlds shared_memory \
        detached_memory
}

@test "memory from coll_mem_alloc is zeroed, aligned, and freed at each rank's own pace" {
    for layout in 2 3 0,1,0,1; do
        ranks "$layout" lifecycle shared_memory memory_of_another_communicator detached_memory
    done
}

@test "a limit on file sizes ends no rank" {
    output=$(ulimit -f 100 && ranks 3 property 1 20 6000 2>&1)
    assert_equal "$(grep -c '^libcoll: ' <<<"$output")" 1
    assert_matches '^libcoll: rank 1 cannot share memory with rank 0 .* much slower: .*raise ulimit -f'
    ulimit -S -f 10000
    run ranks 2 property 1 1 600000
    assert_contains "statuses: 1 1"
    assert_matches "coll_mem_alloc.*raise ulimit -f"
}

@test "a warm call allocates nothing" {
    [[ -z ${SANITIZE:-} ]] || skip "the sanitizer owns malloc"
    ranks 2 footprint no_allocation_once_warm
    ranks 0,1,0 footprint no_allocation_once_warm
}
