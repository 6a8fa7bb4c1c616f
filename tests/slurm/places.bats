#!/usr/bin/env bats
# Each node's address and each task's port, and the profiles that need them.

load steps

setup_file() {
    cluster_start --hook 'minicluster link six eth1 "fd00::1:$MINICLUSTER_INDEX/64"'
}

@test "every task has its node's address, and all nodes' by node rank" {
    printf '%s\n' n3 n1 n3 n2 >hosts
    export VLLM_HOST_IP=192.0.2.1
    capture srun --ddp show VLLM_HOST_IP TF_CONFIG
    assert_lines 'n1 192.0.2.1 -'
    for way in "${WAYS[@]}"; do
        use "$way"
        SLURM_HOSTFILE=hosts capture start -m arbitrary -n4 --ddp=vllm --ddp-net=eth1 -- \
            show DDP_NODE_ADDR VLLM_HOST_IP DDP_NODE_ADDRS
        assert_lines {'n1 fd00::1:1 fd00::1:1','n2 fd00::1:2 fd00::1:2','n3 fd00::1:3 fd00::1:3'{,}}' fd00::1:3,fd00::1:1,fd00::1:2'
        assert_said 'inherited variables: VLLM_HOST_IP'
    done
}

@test "TF_CONFIG gives each rank a held port of its own node, in any layout" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N3 -n5 -m cyclic --ddp=tensorflow -- listens
        assert_lines 'n1 '{'0 0','3 3','4 4'}' 5 10.77.0.1 held' 'n2 1 1 5 10.77.0.2 held' 'n3 2 2 5 10.77.0.3 held'
        capture start -n2 -w n3 : -n1 -w n1 --ddp=tensorflow --ddp-net=fd00::/64 -- listens
        assert_lines 'n1 2 2 3 fd00::1:1 held' 'n3 '{'0 0','1 1'}' 3 fd00::1:3 held'
    done
}

@test "TensorFlow's workers are kept from a proxy, and a lack of ports is named" {
    no_proxy=example.org capture srun -N2 --ddp=tensorflow show no_proxy
    assert_lines {n1,n2}' example.org,10.77.0.1,10.77.0.2'
    plugstack 'optional ports=30000-30007'
    capture srun -N2 --ddp=tensorflow echo ran
    assert_refused 'n1: no block of 8 ports is free in 30000-30007' 'each TensorFlow task'
}
