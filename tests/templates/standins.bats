#!/usr/bin/env bats
# Templates for frameworks and devices that `make test` lacks: see standins/group.bash.

load common

STANDINS=$BATS_TEST_DIRNAME/standins

setup_file() {
    cluster_start -N2 --gpus 4 --cpus 32 \
        --hook 'minicluster link fast ib0 10.88.0.$((MINICLUSTER_INDEX + 1))/24'
}

@test "corenet.sh gives each node its first rank, the total and a URL" {
    provide corenet-train "$STANDINS/corenet-train"
    touch config.yaml
    submit corenet.sh
    formed 8
}

@test "accelerate.sh gives the launcher its flags" {
    provide accelerate "$STANDINS/accelerate"
    submit accelerate.sh
    formed 8
}

@test "deepspeed.sh gives the launcher a host file, and removes it" {
    provide deepspeed "$STANDINS/deepspeed"
    submit --gres=gpu:2 deepspeed.sh
    formed 4
    assert_equal "$(find . -name '*.hosts')" ''
}

@test "vllm.sh has the first node serve, and the others join it" {
    provide vllm "$STANDINS/vllm"
    submit --gres=gpu:2 vllm.sh 'my model'
    formed 4
}

@test "jax.sh gives each task a coordinator and a GPU" {
    provide python3 "$STANDINS/jax"
    submit jax.sh
    formed 8
}

@test "neuron.sh gives the runtime its root address" {
    provide python3 "$STANDINS/neuron"
    submit --ntasks-per-node=3 neuron.sh
    formed 6
}

@test "mpi.sh runs Open MPI on the named network" {
    mpicc.openmpi -o mpi_sum "$STANDINS/mpi_sum.c"
    provide python3 "$PWD/mpi_sum"
    submit mpi.sh
    formed 2
    (($(on n1 cat /sys/class/net/ib0/statistics/tx_bytes) >= 4000000))
}
