# shellcheck shell=bash
# Local jobs of fault-rank, whose output is described in rank.c.

# shellcheck source=../lib/assert.bash
. "${BASH_SOURCE[0]%/*}/../lib/assert.bash"

# shellcheck disable=SC2034 # for the tests
RANK_PROGRAM=$BUILD/tests/fault-rank

# job [LAUNCH_OPTION...] RANKS COMMAND...
job() {
    "$ROOT/tests/ranks/launch" --deadline 60 "$@"
}

# assert_ranks COUNT REGEX: that many ranks printed "rank R " and then this.
assert_ranks() {
    # shellcheck disable=SC2154 # set by `run`
    assert_equal "$(grep -Ec "^rank [0-9]+ $2" <<<"$output") x $2" "$1 x $2"
}

# assert_failed COUNT STATUS REGEX: that many ranks failed so, in whichever call, and the library
# kept its promises.
assert_failed() {
    assert_ranks "$1" "failed [0-9.]+ $2 (coll_[a-z_]+\([^)]*\) failed: )?$3"
    refute_contains " broken "
}

# assert_failed_within SECONDS: of the victim's fault.
assert_failed_within() {
    awk -v limit="$1" '$3 == "fault" { fault = $4 } $3 == "failed" && $4 > last { last = $4 }
        END { exit !(fault && last && last - fault <= limit) }' <<<"$output" ||
        fail "expected all failures within $1 s of the fault"
}

# assert_shared_among COUNT: both ranks of a pair found that many local ranks. Needs COLL_LOG=info.
assert_shared_among() {
    assert_equal "$(grep -c "2 ranks on . nodes; shared memory among $1 here" <<<"$output")" 2
}

# assert_world WIREUP SIZE [INITS]: needs COLL_LOG=info.
assert_world() {
    assert_success
    assert_equal "$(grep -c "wireup $1, $2 rank" <<<"$output")" $(($2 * ${3:-1}))
}
