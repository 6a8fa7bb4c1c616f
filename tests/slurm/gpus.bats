#!/usr/bin/env bats
# GPU variables and warnings, with device files that Slurm takes for GPUs.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

setup_file() {
    cluster_start -N4 --gpus 4,4,2,0
}

@test "torchrun gets the granted number of GPUs, however they were asked for" {
    local request
    for way in "${WAYS[@]}"; do
        use "$way"
        for request in --gpus-per-node=a100:4 --gres=gpu:4 --gpus=8; do
            capture start -N2 -w n1,n2 "$request" -- show PET_NPROC_PER_NODE DDP_GPU_RANK JAX_LOCAL_DEVICE_IDS
            assert_lines 'n1 4 0 0,1,2,3' 'n2 4 4 0,1,2,3'
        done
    done
}

@test "nodes with 4, 2 and no GPUs count them in rank order" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -w n2 --gres=gpu:4 : -w n3 --gres=gpu:2 : -w n4 -- \
            show PET_NPROC_PER_NODE DDP_GPUS_PER_NODE DDP_GPU_RANK DDP_GPU_WORLD_SIZE DDP_DEVICE
        assert_lines 'n2 4 4 0 6 0' 'n3 2 2 4 6 0' 'n4 - 0 6 6 -'
    done
}

@test "a task per GPU gets its own device, and no warning" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -w n3 -n2 --gpus-per-node=2 -- show DDP_DEVICE JAX_LOCAL_DEVICE_IDS PET_NPROC_PER_NODE
        assert_lines 'n3 0 0 -' 'n3 1 1 -'
        assert_quiet
    done
}

@test "tasks bound to one GPU each get device 0, and one warning" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -w n1 -n4 --gpus-per-task=1 -- show LOCAL_RANK DDP_DEVICE DDP_GPUS_PER_NODE JAX_LOCAL_DEVICE_IDS
        assert_lines 'n1 '{0..3}' 0 4 0'
        assert_said warning '--gpus-per-node=4 without --gpus-per-task'
        capture start -w n1 -n2 --gpus-per-task=2 -- show JAX_LOCAL_DEVICE_IDS
        assert_lines 'n1 0,1'{,}
    done
}

@test "more tasks than GPUs take turns, with one warning" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -w n1 -n8 --gres=gpu:4 -- show LOCAL_RANK DDP_DEVICE
        assert_lines 'n1 '{'0 0','1 1','2 2','3 3','4 0','5 1','6 2','7 3'}
        assert_said warning '8 tasks share 4 GPUs'
    done
}

@test "GPUs that may idle get one warning, unless the command is a launcher" {
    ln -s /bin/true torchrun
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 --gres=gpu:4 -- true
        assert_success
        assert_said warning '6 GPUs may idle' --ntasks-per-node=4 torchrun
        capture start -N2 --gres=gpu:4 -- ./torchrun train.py
        assert_success
        assert_quiet
    done
}

@test "a step without GPUs, inside a job with them, has no GPU variables" {
    for way in "${WAYS[@]}"; do
        use "$way"
        DDP_DEVICE=3 job -w n1 --gres=gpu:4 <<<'start --gres=none -- show DDP_DEVICE DDP_GPU_RANK PET_NPROC_PER_NODE'
        assert_lines 'n1 - - -'
    done
}

@test "the user's JAX devices stay, and --ddp-explain shows the devices" {
    JAX_LOCAL_DEVICE_IDS=1 capture start -w n1 -n4 --gres=gpu:4 --ddp-explain -- show JAX_LOCAL_DEVICE_IDS
    assert_lines 'n1 1'{,,,}
    assert_matches 'n1 +0-3 +4 +0-3 of 4' "$stderr"
}

@test "tasks whose GPU masks overlap each get a GPU of their own" {
    local own='IFS=, read -ra seen <<<$CUDA_VISIBLE_DEVICES; echo $RANK ${seen[DDP_DEVICE]} ${seen[JAX_LOCAL_DEVICE_IDS]}'
    capture start -w n1 -n4 --gres=gpu:4 --gpu-bind=mask_gpu:0x3,0xc -- bash -c "$own"
    assert_lines '0 0 0' '1 2 2' '2 1 1' '3 3 3'
    capture start -w n1 -n4 --gres=gpu:4 --gpu-bind='mask_gpu:0xf*2,0x3,0x1' -- bash -c "$own"
    assert_equal "$(distinct 2) $(distinct 3)" '4 4'
}

@test "a launcher's workers inherit no device, and it is told the GPUs that it sees" {
    local names='DDP_DEVICE JAX_LOCAL_DEVICE_IDS LOCAL_SIZE PET_NPROC_PER_NODE DDP_GPU_WORLD_SIZE'
    ln -s "$ROOT/tests/slurm/show" torchrun
    printf '#!/bin/sh\n./torchrun %s\n' "$names" >train.sh
    printf '#!/bin/sh\n# No torchrun.\nshow %s\n' "$names" >alone.sh
    chmod +x ./*.sh
    capture start -w n1 --ddp=deepspeed --gres=gpu:4 -- env CUDA_VISIBLE_DEVICES=0,1 ./train.sh
    assert_lines 'n1 - - - 2 2'
    capture srun -w n1 --gres=gpu:4 env CUDA_VISIBLE_DEVICES=1,2,3 ddp-run ./train.sh
    assert_lines 'n1 - - - 3 3'
    PET_NPROC_PER_NODE=3 capture start -w n1 --ddp=deepspeed --gres=gpu:4 -- ./alone.sh
    assert_lines 'n1 0 0,1,2,3 1 3 4'
}

@test "the advice on idle GPUs works when it is followed" {
    job -w n3 --ntasks=1 --gres=gpu:2 <<<'srun --ddp show DDP_DEVICE'
    assert_said '1 GPU may idle'
    local cure=${stderr#*Give the job }
    # shellcheck disable=SC2086 # flags
    job -w n3 --ntasks=1 --gres=gpu:2 ${cure%%,*} <<<'srun --ddp show DDP_DEVICE'
    assert_lines 'n3 0' 'n3 1'
    assert_quiet
}
