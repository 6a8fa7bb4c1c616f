# shellcheck shell=bash

load ../lib/assert

# ranks COUNT|NODE,NODE,... PROGRAM ARGUMENT...: runs ranks-PROGRAM in a new, empty folder.
ranks() {
    env -C "$(mktemp -d "$BATS_TEST_TMPDIR/XXXX")" "$ROOT/tests/ranks/launch" --deadline 100 \
        --grace 2 "$1" "$BUILD/tests/ranks-$2" "${@:3}"
}

# property CASES MAX_COUNT LAYOUT...: each run has its own seed. RANKS_SEED shifts them all, and
# RANKS_EFFORT multiplies the cases.
property() {
    local layout
    for layout in "${@:3}"; do
        runs=$((${runs:-0} + 1))
        ranks "$layout" property $((${RANKS_SEED:-0} * 10000 + BATS_TEST_NUMBER * 100 + runs)) \
            $(($1 * ${RANKS_EFFORT:-1})) "$2"
    done
}
