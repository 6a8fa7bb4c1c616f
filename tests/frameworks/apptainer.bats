#!/usr/bin/env bats
# Real Apptainer sees the values that a task has outside it: make test-frameworks.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../slurm/steps
load ../lib/apptainer

setup_file() {
    use_apptainer
    TORCHRUN=$("$ROOT/contrib/deps/conda-env" frameworks)/bin/torchrun
    export TORCHRUN BOX=$BATS_FILE_TMPDIR/box
    make_sandbox "$BOX" bash
    install "$ROOT/tests/slurm/show" "$BOX/usr/bin"
    cluster_start -N2 --gpus 4
}

@test "with --cleanenv, a task keeps its rank, its own GPUs and the user's settings" {
    sbatch -Q -w n1 --gres=gpu:1 -o held --wrap 'echo; sleep 200'
    wait_until 60 has_lines 1 held
    local inside=(apptainer exec --userns --cleanenv "$BOX" show RANK DDP_DEVICE CUDA_VISIBLE_DEVICES NCCL_SOCKET_IFNAME)
    export NCCL_SOCKET_IFNAME='^lo,docker'
    capture srun -w n1 --gres=gpu:1 "${inside[@]}"
    assert_lines ' - - - -'
    for way in "${WAYS[@]}"; do
        use "$way"
        for profile in --ddp --ddp=apptainer; do
            capture start -w n1 -n2 --gres=gpu:2 $profile -- "${inside[@]}"
            assert_lines ' '{'0 0','1 1'}' 1,2 ^lo,docker'
        done
    done
}

@test "TF_CONFIG gets into a clean container with its quotes" {
    for wrapper in '' env; do
        capture start -N2 --ddp=tensorflow -- $wrapper apptainer exec --userns --cleanenv "$BOX" show TF_CONFIG
        assert_equal "$(jq -c '[.task.index, (.cluster.worker | length)]' <<<"$output" | sort | xargs)" '[0,2] [1,2]'
    done
}

@test "a launcher outside the container gives each worker its own rank inside" {
    local clean
    for clean in '' --cleanenv; do
        capture start -N2 --ddp=apptainer -- "$TORCHRUN" --nproc-per-node 2 --no-python \
            apptainer exec --userns $clean "$BOX" show RANK LOCAL_RANK WORLD_SIZE TORCHELASTIC_USE_AGENT_STORE
        output=$(cut -d' ' -f2- <<<"$output" | sort)
        assert_lines {'0 0','1 1','2 0','3 1'}' 4 True'
    done
}

@test "what a script sets before Apptainer wins, and the user's text is not evaluated" {
    cat >run.sh <<'END'
        export RANK=7 APPTAINERENV_WORLD_SIZE=9 CUDA_VISIBLE_DEVICES=3 COLL_NET='$(echo ran)'
        apptainer exec --userns -e "$BOX" show RANK WORLD_SIZE CUDA_VISIBLE_DEVICES NNODES COLL_NET GLOO_SOCKET_IFNAME
END
    GLOO_SOCKET_IFNAME='$(echo ran)' capture start --gres=gpu:4 -- bash run.sh
    assert_lines ' 7 9 3 1 - -'
}
