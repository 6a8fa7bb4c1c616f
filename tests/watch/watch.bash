# shellcheck shell=bash disable=SC2154 # bats' `run` sets output and stderr
# Shared by the watcher's tests.

# shellcheck source=../slurm/steps.bash
. "${BASH_SOURCE[0]%/*}/../slurm/steps.bash"

export HANG_PY=$ROOT/tests/watch/hang.py HANG_MPI=$BUILD/tests/hang-mpi PYTHONDONTWRITEBYTECODE=1
export HANG_STANDIN=$ROOT/tests/watch/hang_standin.py NCCL=$BUILD/tests/libnccl.so.2
# On a busy machine Open MPI 4.1's own TCP transport now and then crashes as it connects.
export OMPI_MCA_pml=ucx OMPI_MCA_btl=self OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
# shellcheck disable=SC2034 # for the tests
PYTHON=/usr/bin/python3

# marked MARK FILE...: FILE:LINE for the first line that ends in that comment.
marked() {
    (cd "$ROOT/tests/watch" && grep -HnE "(# $1|/\* $1 \*/)\$" "${@:2}" | head -1 | cut -d: -f1,2)
}

in_python() {
    marked "$1" faults.py hang.py
}

in_c() {
    marked "$1" hang_mpi.c
}

# assert_suspects LINE...: exactly these follow "ddp: waiting for ".
assert_suspects() {
    assert_equal "$(sed -n 's/^ddp: waiting for //p' <<<"$stderr")" "$(printf '%s\n' "$@")"
}

assert_status() {
    assert_equal "$status" "$1"
}

# assert_hung LINE...: these suspects, and then the hang limit ended the step, not timeout(1).
assert_hung() {
    assert_suspects "$@"
    assert_contains 'has passed --ddp-hang-limit' "$stderr"
    assert_status 124
}

# begin COMMAND...: runs it in the background, with its output in the files out and err.
begin() {
    rm -f status out err
    { "$@" >out 2>err && echo 0 >status.new || echo $? >status.new; mv status.new status; } 3>&- &
}

# Waits for that command, and sets what `capture` does.
conclude() {
    wait_until "${1:-60}" test -e status || fail "it is stuck: $(cat out err)" || return
    status=$(<status) output=$(sort out) stderr=$(<err)
    printf '%s\n' "$output" "$stderr"
}

# await_said SECONDS TEXT
await_said() {
    wait_until "$1" grep -qsF -- "$2" err || fail "$(<err)"
}

the_job() {
    squeue -h -o %A
}

# cut_link NODE, heal_link NODE
cut_link() {
    on "$1" nft 'add table inet cut
        add chain inet cut in { type filter hook input priority 0; }
        add chain inet cut out { type filter hook output priority 0; }
        add rule inet cut in iifname eth0 drop; add rule inet cut out oifname eth0 drop'
}

heal_link() {
    on "$1" nft delete table inet cut
}
