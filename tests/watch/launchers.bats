#!/usr/bin/env bats
# Launchers behind shells and scripts. Here they are stand-ins that only sleep; long/ has real ones.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load watch

setup_file() {
    cluster_start -N2
    mkdir "$BATS_FILE_TMPDIR/bin"
    export PATH=$BATS_FILE_TMPDIR/bin:$PATH
    for name in torchrun accelerate; do
        printf '#!/bin/sh\nsleep 100\n' | install /dev/stdin "$BATS_FILE_TMPDIR/bin/$name"
    done
}

@test "one node rank on two nodes ends the step, behind a shell or in a file, also unwatched" {
    capture start -N2 --ddp-watch=off --ddp-events=events -- \
        bash -c 'torchrun --nnodes 2 --node_rank 0 train.py; echo done'
    assert_status 1
    assert_said 'ddp: error: torchrun has --node-rank=0 on both n1 and n2'
    assert_equal "$(jq -r .cause events)" usage
    printf 'num_machines: 2\nmachine_rank: 0\n' >config.yaml
    use ddp-run
    capture start -N2 -- accelerate launch --config_file config.yaml train.py
    assert_status 1
    assert_said '--machine_rank=0 on both n1 and n2' "'{NODE_RANK}'"
}

@test "a launcher that may wait for another job gets one line, and is left alone" {
    begin start -N2 -- torchrun --nnodes 4 --rdzv_backend c10d --rdzv_endpoint n1 train.py
    await_said 30 'asks for 4 nodes'
    scancel -s INT "$(the_job).0"
    conclude
    assert_status 130
    assert_said 'ddp: warning: ' --nnodes
}

@test "launchers on one port of a node are left alone if they take turns, or have a network each" {
    printf '#!/bin/sh\nsleep 1.5\n' | install /dev/stdin torchrun
    capture start -N1 -n2 -- flock lock ./torchrun train.py
    assert_success
    assert_quiet
    capture start -N1 -n2 -- unshare --net ./torchrun train.py
    assert_success
    assert_quiet
}

@test "launchers that keep to their nodes get none of the variables that would join them" {
    printf '#!/bin/sh\nshow PET_NNODES PET_NODE_RANK PET_MASTER_ADDR\n' | install /dev/stdin torchrun
    echo './torchrun --standalone train.py --fold $SLURM_PROCID' >folds.sh
    capture start -N2 -- ./torchrun --nnodes=1 train.py
    assert_lines 'n1 - - -' 'n2 - - -'
    capture start -N2 -- bash folds.sh
    assert_lines 'n1 - - -' 'n2 - - -'
    capture start -N2 -- bash -c './torchrun train.py'
    assert_lines 'n1 2 0 10.77.0.1' 'n2 2 1 10.77.0.1'
}

@test "ranks that load MPI without a PMI are told of --ddp=mpi once" {
    local library
    library=$(ldd "$HANG_MPI" | awk '/libmpi\./ { print $3 }')
    begin start -N2 -n4 -- env LD_PRELOAD="$library" timeout 100 sh -c 'until [ -e go ]; do sleep 0.2; done'
    await_said 30 --ddp=mpi
    touch go
    conclude
    assert_success
    assert_said 'ddp: notice: ' 'no PMI'
}
