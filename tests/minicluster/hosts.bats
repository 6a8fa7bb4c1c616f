#!/usr/bin/env bats
# What a running minicluster offers.

load ../lib/cluster

setup_file() {
    # Slurm's own complaint about a missing plugin shows which plugstack.conf it read.
    cluster_start --nodes a1,b-2,c3 --cpus 5 --gpus 4,2,0 --conf KillWait=7 --plugin none \
        --hook 'minicluster link fast eth1 10.88.0.1$MINICLUSTER_INDEX/24 fd00::1$MINICLUSTER_INDEX/64'
}

teardown_file() {
    cluster_stop
}

@test "nodes have the names, CPUs, GPUs and settings that were asked for" {
    run sinfo -hN -o '%N %c %G %t'
    assert_equal "$output" $'a1 5 gpu:a100:4 idle\nb-2 5 gpu:a100:2 idle\nc3 5 (null) idle'
    run srun -Q -w a1 --gres=gpu:3 printenv CUDA_VISIBLE_DEVICES
    assert_equal "$output" 0,1,2
    run scontrol show config
    assert_matches '^KillWait += 7 sec'
    refute_contains "more than once"
}

@test "each node has its own name, network, shared memory and boot id" {
    for probe in hostname 'readlink /proc/self/ns/net' 'readlink /proc/self/ns/ipc' \
        'stat -c %d /dev/shm' 'cat /sys/class/net/eth0/address' 'cat /proc/sys/kernel/random/boot_id'; do
        assert_equal "$(srun -N3 sh -c "$probe" | sort -u | wc -l)" 3
    done
}

@test "each name resolves to its host's address" {
    run on b-2 getent hosts login a1 b-2 c3
    assert_equal "$(xargs <<<"$output")" "10.77.0.254 login 10.77.0.1 a1 10.77.0.2 b-2 10.77.0.3 c3"
    assert_contains "10.77.0.3/24" "$(on c3 ip address show eth0)"
}

@test "tasks get a PMIx server" {
    run srun -Q -N2 --mpi=pmix printenv PMIX_RANK
    assert_equal "$(sort <<<"$output")" $'0\n1'
}

@test "a second network joins the hosts, until a firewall parts them" {
    on a1 bash -c ': </dev/tcp/10.88.0.12/6818'
    run on a1 bash -c ': </dev/tcp/fd00::12/1'
    assert_contains "Connection refused"
    on a1 nft 'add table ip f; add chain ip f o { type filter hook output priority 0; }
        add rule ip f o ip daddr 10.88.0.12 drop'
    run -124 on a1 timeout 0.3 bash -c ': </dev/tcp/10.88.0.12/6818'
}

@test "an unprivileged user runs jobs, and the node logs them" {
    run on --user user1 login srun -Q -w c3 sh -c 'id -un; touch file; pwd'
    assert_equal "$output" $'user1\n/var/spool/minicluster/home/user1'
    assert_contains "UID:64801" "$(cluster_log c3)"
}

@test "each host has its own plugstack.conf" {
    cluster_plugstack required c3
    run srun -w c3 true
    assert_contains "launch failed"
    assert_equal "$(srun -w a1 hostname)" a1
    cluster_plugstack none
    assert_equal "$(srun -w c3 hostname)" c3
}

@test "a cluster of one test runs beside the file's" {
    outer=$MINICLUSTER_DIR
    cluster_start -N1 --no-pmix
    run srun --mpi=list
    assert_contains pmi2
    refute_contains pmix
    assert_equal "$(srun hostname)" n1
    assert_equal "$(MINICLUSTER_DIR=$outer srun -w c3 hostname)" c3
    cluster_stop
}

@test "exec names the hosts when given a wrong one" {
    run -125 on n9 true
    assert_contains "no host 'n9'; there are: a1 b-2 c3 login"
}
