# shellcheck shell=bash disable=SC2154 # bats' `run` sets output and stderr
# Shared by the tests of restarts.

# shellcheck source=../watch/watch.bash
. "${BASH_SOURCE[0]%/*}/../watch/watch.bash"

export PATH=$PATH:$ROOT/tests/retry

# assert_restarts REGEX...: one line for each restart, in order.
assert_restarts() {
    local lines i=0 pattern
    mapfile -t lines < <(grep '^ddp: restart ' <<<"$stderr")
    assert_equal "${#lines[@]}" $#
    for pattern; do
        assert_matches "$pattern" "${lines[i++]}"
    done
}

# assert_summary REGEX: the last line of ours.
assert_summary() {
    assert_matches "$1.*, [0-9.]+ s lost of [0-9.]+ s" "$(grep '^ddp: ' <<<"$stderr" | tail -n 1)"
}

# nodes_of ATTEMPT: the node of each rank, from the output of `rank`.
nodes_of() {
    awk -v attempt="$1" '$1 == attempt {print $3}' <<<"$output" | xargs
}

# submit FLAG... <<<SCRIPT: as `job`, but returns at once. `conclude` waits for it.
submit() {
    rm -f out err status
    local script
    script=$(cat)
    JOB=$(sbatch --parsable -o out -e err "$@" <<<"#!/bin/bash
        trap : TERM INT USR1
        $script
        echo \$? >status.new; mv status.new status")
    export JOB
}

kill_slurmd() {
    on "$1" sh -c 'kill -9 $(cat /var/spool/minicluster/local/slurmd.pid)'
}

# chaos_cluster_start NODES: with the second network that `chaos` needs.
chaos_cluster_start() {
    cluster_start -N"$1" --conf SlurmdTimeout=24 \
        --hook 'minicluster link fast eth1 10.88.0.$((MINICLUSTER_INDEX + 1))/24'
}
