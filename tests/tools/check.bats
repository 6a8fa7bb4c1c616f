# shellcheck disable=SC2016,SC2154 # the nodes expand the hook; `run` sets stderr
load ../lib/cluster
load tools

setup_file() {
    cluster_start --hook 'minicluster link fast eth1 10.88.0.$((MINICLUSTER_INDEX + 1))/24'
}

teardown_file() {
    cluster_stop
}

teardown() {
    on n2 bash -c 'nft flush ruleset; for i in 0 1; do tc qdisc del dev eth$i root 2>/dev/null || true; done'
    cluster_reset
}

# On a busy test machine a healthy link can be slow, so these tests leave that verdict open.
FIRST_CHECKS='[.checks[:3][] | select(.ok).name]'
ALL_PASS='["variables","master port","allreduce"]'

@test "ddp-check shows each link of an uneven step" {
    run --separate-stderr timeout 60 srun -N3 -n4 --ddp ddp-check --json
    assert_json "$FIRST_CHECKS" "$ALL_PASS"
    assert_json '[.links[] | "\(.from_host)>\(.to_host)"]' '["n1>n1","n1>n2","n2>n3","n3>n1"]'
    assert_json '[.links[].transport | test("tcp")]' '[false,true,true,true]'
    assert_json 'all(.links[]; .latency_us > 0 and .bandwidth_mb_per_s > 0)' true
    assert_json '.ok == all(.links[]; .slow | not)' true
    assert_json '.ok' "$( ((status == 0)) && echo true || echo false)"
}

@test "ddp-check flags a slow link" {
    on n2 tc qdisc add dev eth0 root tbf rate 20mbit burst 16k latency 100ms
    run timeout 60 srun -N3 --ddp --ddp-net=eth0 ddp-check
    assert_failure
    assert_matches '1 -> 2 +n2 -> n3 +tcp/eth0 .* [0-2]\.[0-9] MB/s +SLOW'
    assert_matches 'FAILED +links .*rank 1 on n2 to rank 2 on n3'
    assert_contains 'srun --exclude'
}

@test "ddp-check measures each rail by itself" {
    on n2 tc qdisc add dev eth1 root tbf rate 20mbit burst 16k latency 100ms
    run timeout 60 srun -N2 --ddp --ddp-net=eth0,eth1 ddp-check
    assert_failure
    assert_matches '^ok +memlock '
    assert_matches '^ok +rails +none is left out; rank 0 has eth0 eth1$'
    assert_matches 'FAILED +rail 1 +tcp/eth1: the slowest link, n2 to n1, carries [0-2]\.[0-9] MB/s'
    assert_matches ' rail 0 +tcp/eth0: '
}

@test "ddp-check still prints its JSON when another rank's failure ends the step" {
    run --separate-stderr -1 timeout 60 srun -N2 --ddp bash -c \
        '((RANK == 0)) || unset NNODES; exec ddp-check --json --timeout 50'
    assert_contains 'NNODES is not set on n2' "$stderr"
    assert_json '[.ok, .checks[0].name, .not_tested]' '[false,"step",["NCCL"]]'
}

@test "ddp-check explains a firewall before the master, and its cure works" {
    on n2 nft 'add table ip f; add chain ip f in { type filter hook input priority 0; }
        add rule ip f in ip saddr 10.77.0.1 drop'
    run -1 timeout 60 srun -N3 --ddp ddp-check --timeout 2
    assert_matches 'rank 1 on n2 cannot reach 10.77.0.1 port [0-9]+ \(no answer\)'
    assert_contains 'The networks of n2: eth0 10.77.0.0/24, eth1 10.88.0.0/24'
    assert_contains '--ddp-net=SUBNET'

    # This firewall also stops Slurm's PMIx, which stays on the first network.
    run --separate-stderr timeout 60 srun -N3 --mpi=none --ddp --ddp-net=10.88.0.0/24 ddp-check --json
    assert_json "$FIRST_CHECKS" "$ALL_PASS"
    assert_json '[.links[].transport] | unique' '["tcp/eth1"]'
}
