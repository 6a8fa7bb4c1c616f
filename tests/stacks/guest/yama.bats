#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034 # shared with look.bash
# Changes a sysctl, so it runs only in the guest that `make test-yama` boots.

load ../look
load ../native
SOURCE=$STACKS/on_python.py

setup_file() {
    [[ ${IN_GUEST:-} ]] || skip "it needs the guest of make test-yama"
    make_programs_folder
    cp "$STACKS"/{on_python,scenes}.py "$PROGRAMS"
}

# The shell between them stays, as torchrun would.
start_grandchild() {
    echo "$1" >/proc/sys/kernel/yama/ptrace_scope
    become_nobody
    start sh -c '"$@"; :' - /usr/bin/python3 "$PROGRAMS/on_python.py" "$PROGRAMS/libcuda.so.1" thread
    enter thread
}

@test "at scope 1 a user reads a grandchild, which others of that user cannot" {
    start_grandchild 1
    run setpriv --reuid=65534 --regid=65534 --clear-groups head -c 1 "/proc/$pid/mem"
    assert_contains 'Permission denied'
    assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
    WAY=ptrace waits thread 'synchronize at synchronize'
}

@test "at scope 2 it gives the reason, and still knows a parent that waits" {
    start_grandchild 2
    sees 'work in - at '
    assert_contains 'unreadable: kernel.yama.ptrace_scope is 2; an admin can set it to 1'
    answers refused arm
    ask program
    pid=$output
    sees 'children in - at '
}
