load ranks

@test "the progress thread starts on first need and sleeps when idle" {
    ranks 0,1,0 overlap thread_on_demand
}

@test "requests advance while their rank makes no call" {
    for layout in 2 0,1 0,1,0; do
        ranks "$layout" overlap background_progress test_never_waits barrier_holds_all
    done
}

@test "many requests end in any order, or in coll_finalize" {
    for layout in 1 3 0,1,0; do
        ranks "$layout" overlap any_order finalize_completes_requests
    done
}

@test "threads wait while another starts calls" {
    for layout in 2 0,1,0; do
        ranks "$layout" overlap waiter_and_starter waiter_lets_others_in communicator_per_thread
    done
}

@test "a thread that waits on one communicator stalls no other" {
    for layout in 2 0,1,0; do
        ranks "$layout" groups a_blocked_thread_stalls_no_other
    done
}

@test "an abort ends the waits of all threads" {
    for layout in 3 0,1,0; do
        ranks "$layout" overlap abort_ends_all_waiters
    done
}
