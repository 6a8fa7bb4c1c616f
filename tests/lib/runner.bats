#!/usr/bin/env bats
# tests/run must never count a broken test as a pass.

load assert

# run_program SCRIPT: runs tests/run on a test program with that body.
run_program() {
    printf '#!/bin/sh\n%s\n' "$1" >"$BATS_TEST_TMPDIR/a_test"
    chmod +x "$BATS_TEST_TMPDIR/a_test"
    run env BUILD="$BATS_TEST_TMPDIR" "$ROOT/tests/run" "$BATS_TEST_TMPDIR/a_test"
}

@test "passes, failures and skips are counted, and a skip shows its reason" {
    run_program 'echo 1..3; echo ok 1 a; echo not ok 2 b; echo "ok 3 c # skip no GPU"; exit 1'
    assert_failure
    assert_contains "c # skip no GPU"
    assert_equal "${lines[-2]}" "1 skipped"
    assert_equal "${lines[-1]}" "1 passed, 1 failed"
    run_program 'echo 1..1; echo ok 1 a'
    assert_success
    assert_equal "${lines[-1]}" "1 passed, 0 failed"
}

@test "a crash, an early exit, a missing plan and a bad status are failures" {
    for body in 'echo 1..2; echo ok 1; kill -SEGV $$' 'echo 1..2; echo ok 1' 'echo ok 1' \
        'echo 1..1; echo ok 1; exit 23'; do
        run_program "$body"
        assert_failure
        assert_equal "${lines[-1]}" "1 passed, 1 failed"
    done
}

@test "a hang is a failure" {
    TEST_TIMEOUT=0.2 run_program 'echo 1..1; exec sleep 60'
    assert_failure
    assert_contains "timed out"
}
