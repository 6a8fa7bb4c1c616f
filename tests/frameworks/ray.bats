#!/usr/bin/env bats
# The real Ray under ddp-ray: make test-frameworks. It runs only on the cluster's nodes, which have
# no route out.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../ray/ray

setup_file() {
    PYTHON=$("$ROOT/contrib/deps/conda-env" ray)/bin/python
    export PYTHON DRIVER=$BATS_TEST_DIRNAME/ray_driver.py RAY_USAGE_STATS_REPORT_URL=''
    export START_TIMEOUT=280 # Ray starts a dozen Pythons on each node
    unset RAY_USAGE_STATS_ENABLED
    ray_cluster_start --gpus 4 --hook 'minicluster link six eth1 "fd00::1:$MINICLUSTER_INDEX/64"'
    for node in n1 n2 n3; do
        assert_equal "$(on $node sh -c 'ip route show default; ip -6 route show default')" ''
    done
}

setup() {
    export HOME=$BATS_TEST_TMPDIR/home WAY=plugin
    mkdir "$HOME"
    # Without this file, Ray's head asks the clouds' metadata servers where it runs.
    echo '{}' >"$HOME/ray_bootstrap_config.yaml"
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    cluster_reset
    cluster_plugstack optional
    for node in n1 n2 n3; do
        on $node sh -c 'rm -rf /var/tmp/ray-*'
    done
}

@test "ray.sh gives Ray what Slurm granted, and its tasks no rank" {
    cp "$DRIVER" driver.py
    PATH=${PYTHON%/*}:$PATH run timeout 280 sbatch -Q --wait -o out -e err -c2 --gres=gpu:3 --mem=2G \
        "$ROOT/examples/sbatch/ray.sh"
    cat err
    assert_success
    assert_equal "$(sort out)" $'n1 - - 10.77.0.1 2 3 2048\nn2 - - 10.77.0.2 2 3 2048'
    assert_equal "$(grep '^ddp: ' err | grep -v 'Ray timed out as it started')" ''
    assert_nothing_left
}

@test "without the plugin and over IPv6, the driver's status comes back" {
    use ddp-run
    capture salloc -Q -N2 --mem=500 start --ddp-net=eth1 -- ddp-ray "$PYTHON" "$DRIVER" sh -c 'exit 9'
    assert_equal "$status $output" $'9 n1 - - fd00::1:1 1 0 500\nn2 - - fd00::1:2 1 0 500'
    assert_nothing_left
}

@test "three nodes form where they share their temporary folder" {
    TMPDIR=/tmp capture start -N3 -- ddp-ray "$PYTHON" "$DRIVER" sh -c 'echo $RAY_TMPDIR >folder'
    assert_lines 'n1 - - 10.77.0.1 1 0 500' 'n2 - - 10.77.0.2 1 0 500' 'n3 - - 10.77.0.3 1 0 500'
    assert_matches '^/tmp/ray-' "$(<folder)"
    test ! -e "$(<folder)"
}

@test "two jobs share their nodes, and the end of one leaves the other whole" {
    PATH=${PYTHON%/*}:$PATH sbatch -Q -w n1,n2 --ntasks-per-node=1 -c2 -o first -e first.err --wrap "srun --ddp ddp-ray sh -c \
        'echo >up; until [ -e over ]; do sleep 0.2; done; $PYTHON $DRIVER'"
    capture start -w n1,n2 -- ddp-ray "$PYTHON" "$DRIVER" sh -c 'until [ -e up ]; do sleep 0.2; done'
    assert_lines 'n1 - - 10.77.0.1 1 0 500' 'n2 - - 10.77.0.2 1 0 500'
    touch over
    wait_until 100 has_lines 2 first
    assert_equal "$(sort first)" $'n1 - - 10.77.0.1 2 0 1000\nn2 - - 10.77.0.2 2 0 1000'
    cluster_reset
    assert_nothing_left
}

@test "only the step's token gets in, and no command line shows it" {
    cat >knock.sh <<'END'
        knock() { env "$@" timeout 60 "${PYTHON%/*}/ray" health-check --address "$RAY_ADDRESS" >&2; echo $?; }
        echo "$(knock) $(knock RAY_AUTH_TOKEN=wrong) $(knock -u RAY_AUTH_TOKEN -u RAY_AUTH_MODE)"
        cat /proc/[0-9]*/cmdline >commands
        echo "$RAY_AUTH_TOKEN" >token
END
    PATH=${PYTHON%/*}:$PATH capture start -- ddp-ray bash knock.sh
    assert_lines '0 1 1'
    assert_contains InvalidAuthToken "$stderr"
    grep -qa gcs_server commands
    run -1 grep -qaf token commands
}

@test "Ray posts nothing to its usage server, unless the user turns that on" {
    cat >listen.py <<'END'
import socket, sys
server = socket.create_server(("127.0.0.1", 8080))
print("listening", flush=True)
print(server.accept()[0].recv(4).decode(), flush=True)
END
    on n1 timeout 200 python3 listen.py >heard 3>&- &
    wait_until 20 has_lines 1 heard
    export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:8080/ RAY_USAGE_STATS_REPORT_INTERVAL_S=1
    capture start -w n1 -- ddp-ray "$PYTHON" "$DRIVER" sleep 3
    assert_success
    assert_equal "$(<heard)" listening
    PATH=${PYTHON%/*}:$PATH RAY_USAGE_STATS_ENABLED=1 capture start -w n1 -- ddp-ray sh -c 'until grep -q POST heard; do sleep 0.2; done'
    assert_success
}

@test "a raylet that dies is named, and the rest is cleared away" {
    capture start -N2 -- ddp-ray "$PYTHON" "$DRIVER" sh -c \
        'kill -9 $(pgrep -f "^[^ ]*/raylet .*node_ip_address=10.77.0.2 "); sleep 300'
    assert_equal "$status" 1
    assert_contains "ddp: error: n2: Ray's raylet was killed by signal 9" "$stderr"
    assert_contains 'rank 1 on n2 exited with status 1' "$stderr"
    on n2 sh -c 'test -s /var/tmp/ray-*/ray/session_latest/logs/raylet.out && rm -r /var/tmp/ray-*'
    assert_nothing_left
}
