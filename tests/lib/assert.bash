# shellcheck shell=bash disable=SC2154 # bats' `run` sets status and output
# Assertions for bats: load ../lib/assert. TEXT defaults to the output of the last `run`.

bats_require_minimum_version 1.5.0

# shellcheck disable=SC2034 # for the tests
ROOT=$(realpath "${BASH_SOURCE[0]%/*}/../..")

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

assert_success() {
    ((status == 0)) || fail "expected success, got status $status"
}

# Status 124 is timeout(1)'s: a hang is not the failure that a test is after.
assert_failure() {
    ((status != 0 && status != 124)) || fail "expected a failure, got status $status"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "expected: $2" "actual:   $1"
}

# assert_contains PART [TEXT]
assert_contains() {
    [[ ${2-$output} == *"$1"* ]] || fail "expected to find: $1" ${2+"in: $2"}
}

# refute_contains PART [TEXT]
refute_contains() {
    [[ ${2-$output} != *"$1"* ]] || fail "expected not to find: $1" ${2+"in: $2"}
}

# assert_matches REGEX [TEXT]: some line matches the extended regular expression.
assert_matches() {
    grep -Eq -- "$1" <<<"${2-$output}" || fail "expected a line to match: $1" ${2+"in: $2"}
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS <= deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.1
    done
}
