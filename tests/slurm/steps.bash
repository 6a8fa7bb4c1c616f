# shellcheck shell=bash disable=SC2154 # bats' `run` sets output and stderr
# Shared by the plugin's tests. The programs beside this file are on PATH, on every host.

# shellcheck source=../lib/cluster.bash
. "${BASH_SOURCE[0]%/*}/../lib/cluster.bash"

export PATH=$PATH:$ROOT/tests/slurm:${MINICLUSTER%/*}
# shellcheck disable=SC2034 # for the tests
WAYS=(plugin ddp-run)

teardown_file() {
    cluster_stop
}

setup() {
    export HOME=$BATS_TEST_TMPDIR/home WAY=plugin
    mkdir "$HOME"
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    cluster_reset
    [[ ! -e $BATS_TEST_TMPDIR/plugstack-changed ]] || cluster_plugstack optional
    assert_equal "$(find "$HOME" -name '.ddp-run*')" ''
}

# As cluster_plugstack, for one test.
plugstack() {
    touch "$BATS_TEST_TMPDIR/plugstack-changed"
    cluster_plugstack "$@"
}

# behind_container_plugin [SITE_ARGUMENT...]: puts container_plugin.c before ours, for one test.
behind_container_plugin() {
    plugstack "optional $*"
    local host
    for host in $(sinfo -hNo %N); do
        on "$host" sed -i "1i optional $BUILD/tests/container_plugin.so" /var/spool/minicluster/local/plugstack.conf
    done
}

# use plugin|ddp-run: chooses how `start` works. ddp-run gets a cluster without the plugin.
use() {
    echo "by $1:"
    WAY=$1
    [[ $WAY == plugin ]] || plugstack none
}

# srun says this if the job before has not quite ended.
without_queueing() {
    sed -E '/^srun: job [0-9]+ (queued and waiting for|has been allocated) resources$/d'
}

# Sets output to the command's sorted standard output, and stderr to the rest.
capture() {
    run --separate-stderr "$@"
    output=$(sort <<<"$output")
    stderr=$(without_queueing <<<"$stderr")
    printf '%s\n' "$output" "$stderr"
}

# job FLAG... <<<SCRIPT: runs a batch job to its end, as `capture` runs a command.
job() {
    rm -f out err status
    local script id
    script=$(cat)
    id=$(sbatch --parsable -o out -e err "$@" <<<"#!/bin/bash
        trap 'echo \$? >status.new; mv status.new status' EXIT; set -e
        $script")
    # sbatch --wait looks only every few seconds.
    wait_until 60 test -e status || fail "job $id is stuck: $(cat out err)" || return
    # shellcheck disable=SC2034 # for the assertions
    status=$(<status) output=$(sort out) stderr=$(<err)
    printf '%s\n' "$output" "$stderr"
}

# assert_lines LINE...: success, and exactly this output.
assert_lines() {
    assert_success
    assert_equal "$output" "$(printf '%s\n' "$@")"
}

# assert_said PART...: our only message is one line with all of these parts.
assert_said() {
    local said part
    said=$(grep '^ddp: ' <<<"$stderr") || fail "nothing was said" || return
    assert_equal "$(wc -l <<<"$said")" 1
    for part; do
        assert_contains "$part" "$said"
    done
}

assert_quiet() {
    refute_contains 'ddp: ' "$stderr"
}

# assert_refused PART...: no program ran, for the reason given.
assert_refused() {
    assert_failure
    assert_equal "$output" ''
    assert_said 'ddp: error: ' "$@"
}

# distinct COLUMN: how many values that column of the output has.
distinct() {
    cut -d' ' -f"$1" <<<"$output" | sort -u | wc -l
}

has_lines() {
    [[ -e $2 && $(wc -l <"$2") -ge $1 ]]
}
