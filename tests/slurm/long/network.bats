#!/usr/bin/env bats
# Addresses and interfaces on nodes with awkward names and several networks.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../steps

# No name is in any host table but each host's own, which maps to loopback. gpu-a has the training
# subnet on eth1 beside a decoy, gpu-b has it on ens5, and x.3 lacks it.
setup_file() {
    # shellcheck disable=SC2016 # for the hosts to expand
    cluster_start -N gpu-a,gpu-b,x.3 --hook '
        [ $MINICLUSTER_INDEX != 2 ] || hostname unlisted
        printf "127.0.0.1 localhost\n127.0.1.1 $MINICLUSTER_HOST\n" >/etc/hosts
        ip link add docker0 up type bridge
        ip address add 172.17.0.1/16 dev docker0
        case $MINICLUSTER_INDEX in
        1) minicluster link decoy eth10 10.99.0.1/24
           minicluster link fast eth1 10.88.0.1/24
           minicluster link six v6 fd00::1/64
           minicluster link mixed mixed 10.66.0.1/24 ;;
        2) minicluster link fast ens5 10.88.0.2/24
           minicluster link six v6 fd00::2/64
           minicluster link mixed mixed fd66::2/64 ;;
        esac'
}

@test "names that map to loopback or to nothing still give a routable address, and the group forms" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -- forms MASTER_ADDR GLOO_SOCKET_IFNAME NCCL_SOCKET_IFNAME
        assert_lines gpu-{a,b}' 10.77.0.1 eth0 -'
    done
}

@test "a node that srun reaches over loopback still gets the address that the others use" {
    # What srun on gpu-a makes of a slurm.conf without NodeAddr, where its name is 127.0.1.1.
    on login sed 's/NodeAddr=10.77.0.1 /NodeAddr=127.0.1.1 /' /var/spool/minicluster/slurm.conf >slurm.conf
    printf '%s\n' gpu-b gpu-a >hosts
    for way in "${WAYS[@]}"; do
        use "$way"
        capture on gpu-a env SLURM_CONF="$PWD/slurm.conf" start -N2 -- \
            forms SLURM_SRUN_COMM_HOST MASTER_ADDR GLOO_SOCKET_IFNAME
        assert_lines 'gpu-a 127.0.0.1 10.77.0.1 eth0' 'gpu-b 10.77.0.1 10.77.0.1 eth0'
        capture on gpu-a env SLURM_CONF="$PWD/slurm.conf" start -m arbitrary -w ./hosts -- \
            show MASTER_ADDR GLOO_SOCKET_IFNAME
        assert_lines gpu-{a,b}' 10.77.0.2 eth0'
    done
}

@test "a subnet gives each node its own interface, exactly" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 --ddp-net=10.88.0.0/24 -- forms MASTER_ADDR NCCL_SOCKET_IFNAME \
            GLOO_SOCKET_IFNAME COLL_NET OMPI_MCA_btl_tcp_if_include
        assert_lines 'gpu-a 10.88.0.1 =eth1 eth1 10.88.0.0/24 eth1' \
            'gpu-b 10.88.0.1 =ens5 ens5 10.88.0.0/24 ens5'
    done
}

@test "a node without the network fails the step at once, and lists what it has" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N3 --ddp-net=10.88.0.0/24 -- show RANK
        assert_refused 'x.3: no address on 10.88.0.0/24' 'eth0 10.77.0.0/24'
        capture start -N2 --ddp-net=ens5 -- show RANK
        assert_refused 'gpu-a: no address on ens5' 'eth1 10.88.0.0/24' 'eth10 10.99.0.0/24' 'v6 fd00::/64'
    done
}

@test "a named network that cannot join the nodes is refused" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 --ddp-net=lo -- show RANK
        assert_refused loopback
        capture start -N2 --ddp-net=mixed -- show RANK
        assert_refused 10.66.0.1 fd66::2
    done
}

@test "IPv6 is bare in MASTER_ADDR, bracketed before a port and never link-local, and forms" {
    local port=30000 expected
    for way in "${WAYS[@]}"; do
        use "$way"
        expected="fd00::1 tcp://[fd00::1]:$port [fd00::1]:$((port + 6)) [fd00::1]:$((port + 5))"
        local variables=(MASTER_ADDR DDP_INIT_METHOD JAX_COORDINATOR_ADDRESS NEURON_RT_ROOT_COMM_ID)
        capture start -N2 --ddp=neuron --ddp-net=fd00::/64 --ddp-port=$port -- forms "${variables[@]}"
        assert_lines gpu-{a,b}" $expected"
        capture start -N2 --ddp=neuron --ddp-net=v6 --ddp-port=$port -- show "${variables[@]}"
        assert_lines gpu-{a,b}" $expected"
    done
}

@test "the user's own interface settings stay, and Open MPI never gets both of its lists" {
    for way in "${WAYS[@]}"; do
        use "$way"
        NCCL_SOCKET_IFNAME=ib OMPI_MCA_btl_tcp_if_exclude=lo capture start --ddp-net=eth1 -- \
            show NCCL_SOCKET_IFNAME OMPI_MCA_btl_tcp_if_include GLOO_SOCKET_IFNAME
        assert_lines 'gpu-a ib - eth1'
        assert_quiet
    done
}

@test "the site's network is the default, node by node, and --ddp-net beats it" {
    plugstack 'optional net=eth1' gpu-a
    plugstack 'optional net=ens5' gpu-b
    capture start -N2 -- show MASTER_ADDR NCCL_SOCKET_IFNAME
    assert_lines 'gpu-a 10.88.0.1 =eth1' 'gpu-b 10.88.0.1 =ens5'
    capture start -N2 --ddp-net=eth0 -- show MASTER_ADDR
    assert_lines gpu-{a,b}' 10.77.0.1'
}

@test "ddp-run fails promptly behind a firewall, and meets over the network that it is given" {
    use ddp-run
    on gpu-b nft 'add table ip f; add chain ip f o { type filter hook output priority 0; };
        add rule ip f o ip daddr 10.77.0.1 meta l4proto tcp reject with tcp reset'
    capture start -N2 -- show RANK
    local blocked_status=$status blocked=$stderr
    capture start -N2 --ddp-net=10.88.0.0/24 -- show RANK
    on gpu-b nft delete table ip f
    assert_lines 'gpu-a 0' 'gpu-b 1'
    status=$blocked_status assert_failure
    assert_matches 'gpu-b cannot reach rank 0: .*10.77.0.1.*--ddp-net' "$blocked"
}
