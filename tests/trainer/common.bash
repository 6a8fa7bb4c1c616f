# shellcheck shell=bash disable=SC2154 # bats' `run` sets output
# shellcheck source=../lib/assert.bash
. "${BASH_SOURCE[0]%/*}/../lib/assert.bash"

LAUNCH=$ROOT/tests/ranks/launch

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

files() {
    "$ROOT/tests/trainer/files.py" "$@"
}

# train RANKS FLAG...: RANKS is a count, or each rank's node, such as 0,0,1.
train() {
    "$LAUNCH" --deadline 100 "$1" ddp-mlp "${@:2}"
}

# field NAME: its value in the output's done line.
field() {
    sed -n "s/^done.* $1=\([^ ]*\).*/\1/p" <<<"$output" | grep .
}

# holds 'AWK EXPRESSION'
holds() {
    awk "BEGIN { exit !($1) }" || fail "does not hold: $1"
}

# refused PART: every rank failed in good order, and exactly one message was printed.
refused() {
    assert_failure
    assert_equal "$(grep -c '^ddp-mlp: ' <<<"$output")" 1
    assert_contains "$1" "$(grep '^ddp-mlp: ' <<<"$output")"
    assert_matches '^statuses:(( 1)+|( 2)+)$'
    refute_contains 'done steps='
}

teardown() {
    [[ -z ${job:-} ]] || kill "$job" 2>/dev/null || true
}

# start RANKS FLAG...: trains in the background until it is stopped.
start() {
    rm -f ./*.log
    "$LAUNCH" --logs . "$1" ddp-mlp "${@:2}" --steps 1e12 --log-interval 1000 3>&- &
    job=$!
}

step_in() {
    files show "$1" | sed -n 's/^step=//p'
}
