# The same programs under srun --ddp, where nodes share no memory and talk over TCP.

load ../lib/cluster

setup_file() {
    cluster_start
}

teardown_file() {
    cluster_stop
}

teardown() {
    cluster_reset
}

# on_nodes NODE,NODE,... PROGRAM ARGUMENT...: one rank on each node named.
on_nodes() {
    local names
    IFS=, read -ra names <<<"$1"
    timeout 100 srun --ddp -n ${#names[@]} -m arbitrary -w "$1" "$BUILD/tests/ranks-$2" "${@:3}"
}

@test "1 to 8 ranks on one node" {
    for count in {1..8}; do
        timeout 100 srun --ddp -N1 -n "$count" "$BUILD/tests/ranks-property" "$count" 40 20000
    done
}

@test "3 to 8 ranks, unevenly over three nodes" {
    nodes=n2,n1
    for node in n3 n2 n2 n1 n2 n3; do
        nodes+=,$node
        COLL_TEST_CHUNK=2048 on_nodes "$nodes" property ${#nodes} 40 20000
    done
    on_nodes n2,n1,n3,n2,n2 lifecycle locality split_by_colour_and_key two_worlds
}

@test "a small or unusable /dev/shm does no harm" {
    on n1 mount -t tmpfs -o size=4k tmpfs /dev/shm
    on n2 mount -t tmpfs -o ro tmpfs /dev/shm
    on_nodes n1,n2,n1,n2 property 1 20 300000
    on_nodes n1,n2,n1,n2 messages one_tag_keeps_order
    on_nodes n1,n2,n1,n2 lifecycle locality shared_memory
}
