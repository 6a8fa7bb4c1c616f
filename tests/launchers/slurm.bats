# Every node has a second network, a third with only IPv6, and the same docker0.

load ../lib/cluster
load ../faults/common

setup_file() {
    cluster_start --hook 'ip link add docker0 up type bridge
        ip link add veth0 up master docker0 type veth peer name veth1
        ip link set veth1 up
        ip address add 172.17.0.1/16 dev docker0
        minicluster link fast eth1 10.88.0.$((MINICLUSTER_INDEX + 1))/24
        minicluster link six eth2 fd00::1:$MINICLUSTER_INDEX/64'
}

teardown_file() { cluster_stop; }
teardown() { cluster_reset; }

step() {
    COLL_LOG=info run timeout 60 srun "$@"
}

# Prints the KiB that n2 has sent on eth0, eth1 and eth2.
sent() {
    on n2 cat /sys/class/net/eth{0,1,2}/statistics/tx_bytes | awk '{ printf "%d ", $1 / 1024 }'
}

# assert_traffic_on INDEX SRUN_ARGUMENT...: megabytes on that interface, and little on the others.
assert_traffic_on() {
    local before after i
    read -ra before <<<"$(sent)"
    step -N3 "${@:2}" "$RANK_PROGRAM" call=allreduce count=500000 calls=2
    assert_success
    read -ra after <<<"$(sent)"
    for i in 0 1 2; do
        ((i == $1 ? after[i] - before[i] > 2000 : after[i] - before[i] < 200)) ||
            fail "eth$i carried $((after[i] - before[i])) KiB"
    done
}

@test "srun --ddp uses PMIx, for repeated inits too, and is not misled by docker0" {
    step -N3 -n5 -m cyclic --ddp "$RANK_PROGRAM" rounds=3 split=1 most=100000
    assert_world pmix 5 3
}

@test "srun --ddp without PMIx makes one world of the trainer" {
    step -N3 -n4 --ddp --mpi=none ddp-mlp
    assert_world env 4
    assert_equal "$(grep -c '^done steps' <<<"$output")" 1
}

@test "plain srun is an error that names --ddp and ddp-run, never solo runs" {
    step -N3 -n4 ddp-mlp
    assert_failure
    assert_matches 'srun --ddp .*ddp-run'
    refute_contains "done steps"
}

@test "torchrun's workers make one world, though they inherit one PMIx identity" {
    step -N2 --ddp=mpi /usr/bin/python3 -m torch.distributed.run --nproc_per_node=2 --redirects=1 \
        --tee=1 --log_dir="$BATS_TEST_TMPDIR" --no_python "$RANK_PROGRAM"
    assert_world env 4
}

@test "libcoll lives beside a PyTorch group" {
    step -N2 --ddp --mpi=none /usr/bin/python3 "$BATS_TEST_DIRNAME/beside_torch.py" "$BUILD/lib/libcoll.so"
    assert_world env 2
    assert_contains "ranks 0 and 0: 8"
    assert_contains "ranks 1 and 1: 8"
}

@test "COLL_NET moves data and control to the named network" {
    COLL_NET=10.88.0.0/24 assert_traffic_on 1 --ddp
    assert_contains "joined rank 0 at 10.88.0.2:"
    COLL_NET=eth0 assert_traffic_on 0 --ddp
    assert_contains "joined rank 0 at 10.77.0.1:"
}

# assert_halves KIB SRUN_ARGUMENT...: n2 sends about that much on each of eth0 and eth1.
assert_halves() {
    local before after i
    read -ra before <<<"$(sent)"
    step --ddp --ddp-net='eth0, 10.88.0.0/24' "${@:2}"
    assert_success
    read -ra after <<<"$(sent)"
    for i in 0 1; do
        ((after[i] - before[i] > $1 * 9 / 10 && after[i] - before[i] < $1 * 12 / 10)) ||
            fail "eth$i carried $((after[i] - before[i])) KiB"
    done
}

@test "a list of networks shares the bytes equally, however many ranks a node has" {
    assert_halves 4096 -N2 "$BUILD/tests/rdma-rank" 4
    assert_contains 'messages to rank 1 use tcp/eth0,tcp/eth1'
    assert_halves 4096 -N2 -n3 "$BUILD/tests/rdma-rank" 4
    assert_halves 4096 -N2 --ntasks-per-node=4 "$BUILD/tests/rdma-rank" 8 allgather
    assert_matches 'rank 1: messages to rank 5 use tcp/eth1$'
}

@test "a network that leads nowhere is left out, with one warning" {
    on n2 nft 'add table ip f; add chain ip f in { type filter hook input priority 0; }
        add rule ip f in iifname eth1 drop'
    COLL_TIMEOUT=6 step -N3 --ddp --ddp-net=eth0,eth1 "$RANK_PROGRAM" call=allreduce count=500000 calls=2
    on n2 nft flush ruleset
    assert_success
    assert_equal "$(grep -c 'Leaving out eth1 of n2, which hears nothing from eth1 of n1' <<<"$output")" 1
    refute_contains tcp/eth1
    step -N2 --ddp --ddp-net=eth0,eth7 "$RANK_PROGRAM"
    assert_failure
    assert_contains 'no address on eth7'
}

@test "a site's ucx.conf beats libcoll's choice of devices" {
    echo UCX_NET_DEVICES=eth1 >"$BATS_TEST_TMPDIR/ucx.conf"
    UCX_CONFIG_DIR=$BATS_TEST_TMPDIR assert_traffic_on 1 --ddp --ddp-net=eth0
    assert_contains 'use tcp/eth1'
}

@test "an IPv6-only network carries the env wireup, control and data" {
    assert_traffic_on 2 --ddp --mpi=none --ddp-net=fd00::/64
    assert_contains "joined rank 0 at [fd00::1:1]:"
}

@test "workers that each task starts make one world, under any launcher" {
    step -N2 --ddp=mpi bash -c 'export WORLD_SIZE=4
        RANK=$((2 * NODE_RANK)) "$0" &
        RANK=$((2 * NODE_RANK + 1)) "$0" && wait $!' "$RANK_PROGRAM"
    assert_world env 4
}

# contained SIZE COMMAND...: two ranks on n1, which COMMAND wraps, find that many local ranks.
contained() {
    step -w n1 -n2 --ddp --mpi=none "${@:2}" "$RANK_PROGRAM" split=1 memory=1 calls=40 most=100000
    assert_world env 2
    assert_shared_among "$1"
    assert_contains "messages to rank 1 use "
}

@test "messages in a node use shared memory where /dev/shm has room" {
    [[ $(on n1 readlink /proc/self/ns/user) == 'user:[4026531837]' ]] ||
        skip "libcoll does without UCX's shared memory in a user namespace"
    contained 2 env
    assert_contains "use posix/memory"
    refute_contains "much slower"
}

@test "a missing or full /dev/shm does no harm" {
    contained 2 unshare --mount bash -c 'mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$@"' -
    assert_equal "$(grep -c 'messages within the host of rank 0 use tcp/lo, which is much slower' <<<"$output")" 1
    contained 2 unshare --mount bash -c 'mount -t tmpfs tmpfs /dev && exec "$@"' -
}

@test "containers with their own processes, users or IPC still share memory" {
    contained 2 unshare --pid --fork --mount-proc
    contained 2 unshare --user --map-root-user
    contained 2 unshare --ipc --mount bash -c 'mount -t tmpfs tmpfs /dev/shm && exec "$@"' -
}

@test "containers with their own network, or another user, fall back to messages" {
    COLL_NET=10.99.0.0/24 contained 1 unshare --net --mount bash -c 'mount -t sysfs sysfs /sys
        "$0" link pods pod0 10.99.0.$((RANK + 1))/24 && MASTER_ADDR=10.99.0.1 exec "$@"' "$MINICLUSTER"
    UCX_TLS=^sm contained 1 bash -c 'exec 9<"$1"
        exec setpriv --reuid user$((RANK + 1)) --regid user$((RANK + 1)) --clear-groups \
            /proc/self/fd/9 "${@:2}"' -
}
