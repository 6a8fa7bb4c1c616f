#!/usr/bin/env bats
# Host names that resolve to another network than the one that leads to srun, and aliases.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

# `fast` joins the nodes. Each has a rack of its own, and a link that only looks shared.
setup_file() {
    # shellcheck disable=SC2016 # for the hosts to expand
    cluster_start -N2 --hook 'i=$MINICLUSTER_INDEX
        minicluster link fast eth1 10.88.0.$((i + 1))/24
        minicluster link rack$i eth2 10.9$i.0.1/24
        minicluster link cell$i eth3 10.66.0.$((i + 1))/24
        ip address add 10.55.0.$((i + 1))/24 dev eth1 label eth1:1'
}

# resolve N1_ADDRESS N2_ADDRESS
resolve() {
    local host
    for host in n1 n2; do
        printf '127.0.0.1 localhost\n%s n1\n%s n2\n' "$1" "$2" | on "$host" tee /etc/hosts >/dev/null
    done
}

@test "names on racks that do not reach each other are passed over, and the group forms" {
    resolve 10.91.0.1 10.92.0.1
    capture start -N2 -- forms GLOO_SOCKET_IFNAME
    assert_lines {n1,n2}' eth0'
    resolve 10.66.0.2 10.66.0.3
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -- show GLOO_SOCKET_IFNAME
        assert_lines {n1,n2}' eth0'
    done
}

@test "names on a second network that works are left to Gloo, as without --ddp" {
    resolve 10.88.0.2 10.88.0.3
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -- show GLOO_SOCKET_IFNAME
        assert_lines {n1,n2}' -'
    done
}

@test "an alias means its own address to the plugin and to libcoll" {
    capture start -N2 --ddp-net=eth1:1 -- show MASTER_ADDR GLOO_SOCKET_IFNAME NCCL_SOCKET_IFNAME
    assert_lines {n1,n2}' 10.55.0.2 eth1:1 =eth1'
    COLL_LOG=info capture start -N2 --ddp-net=eth1:1 -- "$BUILD/tests/fault-rank" calls=2
    assert_success
    assert_contains 'joined rank 0 at 10.55.0.2:' "$stderr"
}
