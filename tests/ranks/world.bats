# What a world's communicators share, and what they do not.

load ranks

@test "a thousand splits take no thread or descriptor, and little memory" {
    ulimit -n 256
    UCX_TLS=tcp,self ranks 0,1,0 groups a_thousand_splits
}

@test "a subgroup needs only its members, and names their mistakes" {
    ranks 0,1,0,2,0,1 groups drawn_subgroups
    ranks 3 groups drawn_subgroups subgroup_mistakes
}

@test "a forked child cannot use its parent's communicator" {
    ranks 2 groups a_forked_child_is_refused
}

@test "communicators advance in any order, and one may fail with data under way" {
    ranks 3 groups started_in_any_order
    UCX_TLS=tcp,self ranks 0,1,0 groups started_in_any_order abort_in_mid_transfer
}

@test "a deadlock across communicators is named with both calls" {
    ranks 0,1,0 groups crossed_calls
}

@test "an unawaited receive and a slow last save are no failures" {
    ranks 0,1 groups nobody_waits slow_finalize
}

@test "one thread's traffic does not hide another's stall, and testing in a loop is waiting" {
    ranks 2 groups traffic_hides_nothing testing_is_waiting
}

@test "a receiver holds a bounded backlog" {
    ulimit -n 64
    ranks 2 backlog beside_a_pending_receive behind_another_tag
    UCX_TLS=tcp,self ranks 0,1 backlog beside_a_pending_receive blocked_by_the_bound
}

@test "small sends go through while their receiver waits in a collective" {
    ranks 2 backlog sent_before_a_barrier
}

@test "a failure in one world leaves a smaller one alone" {
    ranks 3 groups worlds_of_two_sizes
}

@test "a rank that has not yet returned from making a group is not left out of its shrink" {
    ranks 2 groups shrunk_while_it_forms
}

@test "messages for a communicator that has ended give their room back" {
    ranks 2 backlog never_received
}

@test "32,000 requests with distinct tags" {
    ranks 2 backlog many_tags
}
