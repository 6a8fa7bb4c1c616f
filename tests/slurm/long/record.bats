#!/usr/bin/env bats
# The faults that take time to show, in the nodes' logs.

load ../../watch/watch

teardown_file() {
    :
}

teardown() {
    cluster_stop
}

faults() {
    grep -o 'ddp: fault .*' "$MINICLUSTER_DIR"/n?.log | sed -E 's/.*(n.)\.log:.* cause=/\1 /; s/ text=.*//'
}

has_faults() {
    [[ $(faults | wc -l) -ge $1 ]]
}

# assert_faults LINE...: each is the logging node, the cause and the rest.
assert_faults() {
    wait_until 20 has_faults $#
    assert_equal "$(faults)" "$(printf '%s\n' "$@")"
}

@test "a wait is logged when it is reported, and again at the hang limit" {
    cluster_start -N2
    capture start -N2 --mpi=pmix --ddp-watch=2 --ddp-hang-limit=8 -- "$HANG_MPI" loop 1 0
    assert_faults 'n1 '{stall,hang}' rank=1 node=n2 widespread=no'
}

@test "a node that falls silent is logged by another" {
    cluster_start -N2
    begin start -N2 -- sh -c 'echo; until [ -e over ]; do sleep 0.2; done'
    wait_until 30 has_lines 2 out
    sleep 2
    cut_link n1
    await_said 40 'ddp: n1 is silent'
    touch over
    assert_faults 'n2 lost_node rank=- node=n1 widespread=no'
}

@test "a node without the plugin is logged by one that has it" {
    cluster_start -N2
    cluster_plugstack none n2
    capture start -N2 -- sleep 30
    assert_faults 'n1 start rank=- node=n2 widespread=no'
}
