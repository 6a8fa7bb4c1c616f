# shellcheck shell=bash
load ../lib/assert

# ranks N COMMAND...
ranks() {
    "$ROOT/tests/ranks/launch" --deadline 100 "$@"
}

# Words for env(1), under which rank 1 gets one wrong element in each larger sum.
# shellcheck disable=SC2034 # for the tests
CORRUPT=("LD_PRELOAD=$BUILD/tests/corrupt.so" "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")

# assert_json FILTER EXPECTED: on the output of the last `run`.
assert_json() {
    # shellcheck disable=SC2154 # set by `run`
    assert_equal "$(jq -c "$1" <<<"$output")" "$2"
}
