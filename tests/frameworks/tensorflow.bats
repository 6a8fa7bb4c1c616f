#!/usr/bin/env bats
# The real TensorFlow: make test-frameworks.

load ../slurm/steps

setup_file() {
    PYTHON=$("$ROOT/contrib/deps/conda-env" tensorflow)/bin/python
    export PYTHON MEAN=$BATS_TEST_DIRNAME/tensorflow_mean.py NO_GCE_CHECK=true TF_CPP_MIN_LOG_LEVEL=2
    cluster_start -N2 --gpus 2 --hook 'minicluster link six eth1 "fd00::1:$MINICLUSTER_INDEX/64"'
}

@test "without the profile each rank trains alone, and is told of it once" {
    capture start -N2 -- "$PYTHON" "$MEAN" 12
    assert_lines 'rank None mean 1'{,}
    assert_said 'ddp: notice: ' TF_CONFIG --ddp=tensorflow
}

@test "MultiWorkerMirroredStrategy forms one world, in a cyclic layout and beside a proxy" {
    # Nothing listens there.
    https_proxy=http://127.0.0.1:9 capture start -N2 -n3 -m cyclic --ddp=tensorflow -- "$PYTHON" "$MEAN" 2
    assert_lines 'rank '{0,1,2}' mean 2'
    assert_quiet
}

@test "it forms without the plugin, over IPv6" {
    use ddp-run
    capture start -N2 --ddp=tensorflow --ddp-net=eth1 -- "$PYTHON" "$MEAN"
    assert_lines 'rank '{0,1}' mean 1.5'
}

@test "tensorflow.sh forms, with no warning of idle GPUs" {
    cp "$MEAN" train.py
    PATH=${PYTHON%/*}:$PATH run -0 timeout 200 sbatch -Q --wait -o out -e err --gres=gpu:2 \
        "$ROOT/examples/sbatch/tensorflow.sh"
    assert_equal "$(sort out)" $'rank 0 mean 1.5\nrank 1 mean 1.5'
    refute_contains 'ddp: ' "$(<err)"
}
