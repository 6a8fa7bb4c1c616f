#!/usr/bin/env bats
# ddp-ray with a stand-in for Ray. long/ has its faults, and tests/frameworks the real one.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ray

setup_file() {
    use_standin
    ray_cluster_start -N2 --gpus 4
}

flags_of() {
    grep -E -- '--(num-|.*memory|head|address|node-ip)' "flags.$1" | xargs
}

@test "the driver runs once all have joined, its status comes back, and nothing is left" {
    capture start -N2 -c3 --mem=1000 --gres=gpu:2 --ddp-port=30000 -- ddp-ray --head=--num-cpus=0 \
        sh -c 'ls raylet.* | xargs; setsid sleep 300 & show RAY_ADDRESS RANK MASTER_ADDR; exit 7'
    assert_equal "$status $output" $'7 n1 10.77.0.1:30000 - -\nraylet.n1 raylet.n2'
    local grant='--num-gpus=2 --num-cpus=3 --memory=734003200 --object-store-memory=314572800'
    assert_equal "$(flags_of n1)" "--node-ip-address=10.77.0.1 --head $grant --num-cpus=0"
    assert_equal "$(flags_of n2)" "--node-ip-address=10.77.0.2 --address=10.77.0.1:30000 $grant"
    assert_said 'rank 0 on n1 exited with status 7'
    refute_contains 'already exited' "$stderr"
    assert_nothing_left
}

@test "Ray gets a token and no usage report, and none of a rank's variables" {
    RAY_AUTH_MODE=disabled capture srun -N2 --gres=gpu:1 --ddp=vllm --ddp-net=eth0 \
        sh -c 'echo $COLL_SECRET >secret; exec ddp-ray true'
    assert_lines ''
    assert_quiet
    assert_equal "$(grep -E '^(RAY_(AUTH|USAGE)|VLLM|GLOO)' variables.n2 | sort | xargs)" \
        "GLOO_SOCKET_IFNAME=eth0 RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(<secret) RAY_USAGE_STATS_ENABLED=0 \
RAY_USAGE_STATS_REPORT_URL= VLLM_HOST_IP=10.77.0.2"
    run -1 grep -E '^(.*RANK|.*WORLD_SIZE|MASTER_.*|PET_.*|JAX_.*|COLL_SECRET|DDP_DEVICE)=' variables.n[12]
}

@test "vllm_ray.sh gives vLLM the cluster and its shape" {
    mkdir bin
    printf '#!/bin/sh\necho "$VLLM_HOST_IP ${RAY_ADDRESS%%:*} $*"\n' | install /dev/stdin bin/vllm
    PATH=$PWD/bin:$PATH sbatch -Q -o out "$ROOT/examples/sbatch/vllm_ray.sh" 'my model'
    wait_until 60 has_lines 1 out
    assert_equal "$(<out)" '10.77.0.1 10.77.0.1 serve my model --distributed-executor-backend ray --tensor-parallel-size 4 --pipeline-parallel-size 2'
}
